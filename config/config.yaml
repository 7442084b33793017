# The examples. For your own data, write a file like this one and pass it with --configfile.
# config/README.md lists every key; a name and a source are enough.
experiments: true

datasets:
  - name: digits            # Table 1 of Bigot, Gadat and Loubes
    images: example:digits
    per_class: 20
    classification:
      methods: [naive, svm, warping, warping_clustered, warpmix]
      train_per_class: 20
      test_per_class: 100
  - name: digits_paper
    images: example:digits
    method: paper
    per_class: 20
    template: {denoising: none}
    classification: false

  - name: faces
    images: example:faces
    classification: {methods: [naive, svm, warpmix]}
  - name: faces_paper
    images: example:faces
    method: paper
    matching: {lambda1: 1000}
    template: {rounds: 7}
    classification: false

  - name: phantom
    images: example:phantom
    simulate: {n_images: 20, noise: 20}
  - name: phantom_paper
    images: example:phantom
    method: paper
    simulate: {n_images: 20, noise: 20}

  - name: heads             # Volumes
    images: example:head
    simulate: {n_images: 10, noise: 20}

  - name: indian_pines
    cube: example:indian_pines
    reference: example:indian_pines
  - name: indian_pines_paper
    cube: example:indian_pines
    reference: example:indian_pines
    method: paper

  - name: sections          # A simulated study: four samples with one set of classes
    cube: example:sections
    library: example:substances
    unmixing: true
    particles: true
    band_images: {ester: [1690, 1780]}

  - &varnish_64             # The slides' experiment, on a simulated cross-section
    name: varnish_64
    cube: example:varnish_64
    reference: example:varnish_64
    block_size: 20
  - {<<: *varnish_64, name: varnish_64_paper, method: paper}
  - {<<: *varnish_64, name: varnish_64_plain, method: paper, sweep: {proportions: constant}}

  - &varnish_8
    name: varnish_8
    cube: example:varnish_8
    reference: example:varnish_8
    block_size: 20
  - {<<: *varnish_8, name: varnish_8_paper, method: paper}
  - {<<: *varnish_8, name: varnish_8_plain, method: paper, sweep: {proportions: constant}}

  - &varnish_1
    name: varnish_1
    cube: example:varnish_1
    reference: example:varnish_1
    block_size: 20
  - {<<: *varnish_1, name: varnish_1_paper, method: paper}
  - {<<: *varnish_1, name: varnish_1_plain, method: paper, sweep: {proportions: constant}}
