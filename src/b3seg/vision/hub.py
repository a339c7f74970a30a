"""Find, download and load pretrained models. A name is a folder or a Hugging Face hub id.

The libraries are imported on use: they are slow to load and read their environment variables only once.
"""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from b3seg.errors import InputError

_SMALL_FILES = ["*config.json", "tokenizer.*", "*tokens*.json", "vocab.*", "merges.txt", "spiece.model"]
_SUBFOLDERS = "*/*"
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # in the order that transformers prefers
_VOCABULARIES = ("tokenizer.json", "tokenizer.model", "spiece.model", "vocab.txt", "vocab.json")
_PROCESSOR_CONFIGS = ("preprocessor_config.json", "processor_config.json")


def fetch(name: str) -> Path:
    """The local folder of a model. The network is used only if the cache lacks some of it."""
    folder = local(name) or _download(name)
    if missing := _missing(folder):
        raise InputError(
            f"The model '{name}' has no {missing}. Use a model in the transformers format, "
            "with its processor saved in the same folder."
        )
    return folder


def local(name: str) -> Path | None:
    """The folder of a model that needs no download."""
    folder = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's raises on an unknown ~user)
    return folder if name and folder.is_dir() else _cached(name)


def model_type(name: str) -> str:
    """The architecture that the model's config.json names, such as "siglip" or "grounding-dino"."""
    return str(read_json(fetch(name) / "config.json").get("model_type", "unknown"))


def load_model(model_class: Any, name: str, **kwargs: Any) -> Any:
    """A transformers model in eval mode, float32 by default, with no weight left random."""
    options = {"dtype": "float32", **kwargs}
    model, report = _from_pretrained(
        model_class, name, output_loading_info=True, ignore_mismatched_sizes=True, **options
    )
    if unfilled := sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}):
        reason = f"{len(unfilled)} weights, such as {unfilled[0]}, are missing or of another shape"
        raise misfit(name, model_class.__name__, reason)
    return model.eval()


def load_processor(processor_class: Any, name: str, **kwargs: Any) -> Any:
    """A model's processor, tokenizer or configuration."""
    return _from_pretrained(processor_class, name, **kwargs)


def weight_files(folder: Path) -> list[Path]:
    """The files of the first format that is complete: a whole file, or the shards of an index."""
    for file in _WEIGHTS:
        index = folder / f"{file}.index.json"
        parts = set(read_json(index).get("weight_map", {}).values()) if index.is_file() else {file}
        if all((folder / part).is_file() for part in parts):
            return [folder / part for part in sorted(parts)]
    return []


def misfit(name: str, kind: str, reason: str) -> InputError:
    return InputError(f"The model '{name}' does not fit {kind}: {reason}. Use a complete model of that kind.")


@contextmanager
def explained(name: str, kind: str) -> Iterator[None]:
    """Turn a failure to parse a model's files into a plain message."""
    try:
        yield
    except Exception as error:  # each parser has its own errors, and tokenizers raises a bare Exception
        raise InputError(
            f"Cannot load '{name}' as {kind} ({_reason(error)}). Check that it is that kind of "
            f"model. If its files are damaged, {_repair(fetch(name))}."
        ) from error


def _from_pretrained(loader: Any, name: str, **kwargs: Any) -> Any:
    folder = fetch(name)
    with explained(name, loader.__name__), _quiet():
        return loader.from_pretrained(folder, local_files_only=True, trust_remote_code=False, **kwargs)


@contextmanager
def _quiet() -> Iterator[None]:
    from huggingface_hub.utils import are_progress_bars_disabled, disable_progress_bars
    from transformers.utils import logging

    with ExitStack() as restore:
        restore.callback(logging.set_verbosity, logging.get_verbosity())
        logging.set_verbosity(logging.CRITICAL)
        if logging.is_progress_bar_enabled():
            if are_progress_bars_disabled():  # transformers' switch also turns the hub's
                restore.callback(disable_progress_bars)
            restore.callback(logging.enable_progress_bar)
            logging.disable_progress_bar()
        yield


def _cached(name: str) -> Path | None:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError

    try:
        found = snapshot_download(
            name, allow_patterns=_SMALL_FILES, ignore_patterns=_SUBFOLDERS, local_files_only=True
        )
    except HFValidationError:
        raise InputError(f"There is no model folder '{name}'. Check the path, or give a hub id.") from None
    except LocalEntryNotFoundError:
        return None
    # The hub library can check a snapshot only if it kept the file list, so look at the content too.
    folder = Path(found)
    return folder if _has_any(folder, _PROCESSOR_CONFIGS) and not _missing(folder) else None


def _download(name: str) -> Path:
    from huggingface_hub import constants, list_repo_files, model_info, snapshot_download
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    try:
        # The listing has no timeout, so it would hang behind a firewall that never answers.
        model_info(name, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        files = list_repo_files(name)
        # One format only: a whole file, or an index and its shards.
        formats = [file for file in _WEIGHTS if file in files or f"{file}.index.json" in files]
        weights = [
            pattern
            for file in formats[:1]
            for pattern in (file, f"{file}.index.json", file.replace(".", "-*-of-*."))
        ]
        return Path(
            snapshot_download(name, allow_patterns=_SMALL_FILES + weights, ignore_patterns=_SUBFOLDERS)
        )
    except GatedRepoError as error:
        raise InputError(
            f"The model '{name}' is gated. Accept its terms on the Hugging Face hub and run `hf auth login`."
        ) from error
    except RepositoryNotFoundError as error:
        raise InputError(
            f"'{name}' is neither a folder nor a public model on the Hugging Face hub. "
            "Check the spelling; for a private model, run `hf auth login`."
        ) from error
    except Exception as error:  # the HTTP and Xet clients share no base class
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
            raise InputError(
                f"Cannot save the model '{name}' in {constants.HF_HUB_CACHE} ({_reason(error)}). "
                "Set HF_HOME to a writable folder with free space."
            ) from error
        raise InputError(
            f"Cannot download the model '{name}' ({_reason(error)}). Check the connection and the disk "
            "space, or run `b3seg download-models` on a connected machine and copy its cache to "
            f"{constants.HF_HUB_CACHE} (HF_HOME moves it), or pass the model's folder instead."
        ) from error


def _missing(folder: Path) -> str | None:
    """What a model's folder lacks, in words."""
    if not (folder / "config.json").is_file():
        return "config.json"
    if not weight_files(folder):
        return f"complete weights ({' or '.join(_WEIGHTS)})"
    # Without its files, transformers silently builds a tokenizer that knows no words.
    if "text_config" in read_json(folder / "config.json") and not _has_any(folder, _VOCABULARIES):
        return "tokenizer"
    return None


def _has_any(folder: Path, files: tuple[str, ...]) -> bool:
    return any((folder / file).is_file() for file in files)


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"The model's {path.name} is damaged ({_reason(error)}): {_repair(path.parent)}."
        ) from error


def _repair(folder: Path) -> str:
    """How to replace a model. A snapshot holds only links, so deleting it alone would mend nothing."""
    if folder.parent.name == "snapshots":
        return f"delete {folder.parents[1]} and it is downloaded again"
    return f"copy the model to {folder} again"


def _reason(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
