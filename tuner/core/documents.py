"""Read the YAML files that users write: spaces and experiments."""

import re
from pathlib import Path
from typing import Any

import yaml

from tuner.errors import InputError

MAX_BYTES = 256_000
MAX_DEPTH = 20
MAX_NODES = 100_000


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where plain YAML keeps the last one without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"'{key.value}' is given twice; keep one", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# YAML 1.1 reads 1e-3 as text; people mean a number.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def read_yaml(path: Path) -> dict[Any, Any]:
    """The mapping in a YAML file."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: larger than {MAX_BYTES:,} bytes, the limit for a YAML file.")
        _check_size(content, path)
        document = yaml.load(content, _Loader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        begun = f" ({error.context} on line {error.context_mark.line + 1})" if error.context_mark else ""
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}{begun}.") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: not valid YAML in UTF-8: {str(error).splitlines()[0]}.") from error
    if not isinstance(document, dict):
        raise InputError(f"{path}: expected lines of the form 'key: value'.")
    return document


def _check_size(content: bytes, path: Path) -> None:
    """Count nodes as they will stand once aliases are expanded, without expanding them."""
    nodes = 0
    sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.AliasEvent):
            nodes += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            nodes += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, nodes))
            sizes[event.anchor] = MAX_NODES  # an alias inside its own anchor has no end
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            sizes[anchor] = nodes - before
        if len(open_collections) > MAX_DEPTH:
            raise InputError(f"{path}: nested more than {MAX_DEPTH} levels deep, the limit for a YAML file.")
        if nodes > MAX_NODES:
            raise InputError(f"{path}: more than {MAX_NODES:,} values, the limit for a YAML file.")
