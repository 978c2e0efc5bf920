"""The promises that every format keeps."""
