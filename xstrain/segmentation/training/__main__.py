"""Rebuild the shipped networks: python -m xstrain.segmentation.training TRACED VIEWS FOLDER."""

import argparse

from xstrain.segmentation.training import rebuild

parser = argparse.ArgumentParser(prog="python -m xstrain.segmentation.training", description="Train the networks.")
parser.add_argument("traced", help="a folder with subfolders of traced echo and cine archives")
parser.add_argument("views", help="a folder of untraced echo loops, as examples of views")
parser.add_argument("folder", help="where to write the networks")
parser.add_argument("--size", type=float, default=1.0, help="scale the length of training")
parser.add_argument("--seed", type=int, default=0)

if __name__ == "__main__":
    rebuild(**vars(parser.parse_args()))
