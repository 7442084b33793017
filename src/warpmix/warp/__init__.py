"""Mean images by diffeomorphic warping, after Bigot, Gadat and Loubes."""
