"""Reads the GPU's machine code, which Valgrind never sees. Run it as check-sass.sh FILE."""
