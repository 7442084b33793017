"""From files to images on one physical grid."""
