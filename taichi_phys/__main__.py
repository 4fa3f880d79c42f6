"""python -m taichi_phys is the taichi-phys command."""

from taichi_phys.cli.app import main

main()
