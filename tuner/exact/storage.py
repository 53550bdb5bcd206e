"""The model file: one NumPy archive without pickles."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from tuner.exact.tree import NODE, Tree

FORMAT_VERSION = 1


def write(path: Path, description: dict[str, Any], trees: list[Tree]) -> None:
    """Write the trees, with everything else about the model as JSON."""
    text = json.dumps(description, default=np.generic.item)
    # Given a name instead of a file, NumPy would append ".npz" to it.
    with path.open("wb") as file:
        np.savez_compressed(
            file,
            format_version=FORMAT_VERSION,
            description=text,
            nodes=np.concatenate([tree.nodes for tree in trees]),
            sizes=[len(tree.nodes) for tree in trees],
            depths=[tree.depth for tree in trees],
            n_features=trees[0].n_features,
        )


def read(path: Path) -> tuple[dict[str, Any], list[Tree]]:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                version = int(archive["format_version"])
                if version <= FORMAT_VERSION:
                    return json.loads(archive["description"].item()), _read_trees(archive)
        except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a saved model, or is damaged: {error}") from error
    raise ValueError(
        f"{path} has format version {version}, and this tuner reads up to {FORMAT_VERSION}. Upgrade tuner."
    )


def _read_trees(archive: Any) -> list[Tree]:
    n_features = int(archive["n_features"])
    pieces = np.split(archive["nodes"].astype(NODE, casting="equiv"), np.cumsum(archive["sizes"])[:-1])
    trees = [
        Tree(nodes, int(depth), n_features) for nodes, depth in zip(pieces, archive["depths"], strict=True)
    ]
    # Compiled prediction checks no index, so a file's indices are checked here.
    for tree in trees:
        last_child = tree.nodes["left"].astype(np.int64) + (tree.nodes["threshold"] < np.inf)
        if max(last_child.max(), tree.depth) >= len(tree.nodes) or tree.nodes["feature"].max() >= n_features:
            raise ValueError("a tree refers to a node or an input that does not exist")
    return trees
