"""`InferenceSession`."""

import abc
import functools
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

from tenon._native import Error
from tenon.session._binding import IOBinding
from tenon.session._description import ModelMetadata, NodeArg
from tenon.session._errors import REFUSED_OPTION, error
from tenon.session._loading import read_settings
from tenon.session._model import Model
from tenon.session._options import SessionOptions
from tenon.session._profile import ProfiledModel
from tenon.session._values import OrtValue, as_ort_value

_CPU = "CPUExecutionProvider"
# ONNX Runtime's build for CPUs lists this too, and programs ask for all that it lists.
_IDLE_PROVIDER = "AzureExecutionProvider"
# A larger model is not worth its memory, beside the weights that were packed from it.
_MOST_BYTES_KEPT = 4 << 20

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[Any, Any]]] | None
ProviderOptions: TypeAlias = Sequence[Mapping[Any, Any]] | None
Names: TypeAlias = Sequence[str] | None


class _Session(abc.ABC):  # noqa: B024
    """Lets the patch put ONNX Runtime's class among the bases, and count its subclasses as ours."""

    _replaced: ClassVar[type | None] = None
    _binding_class: ClassVar[type[IOBinding]] = IOBinding

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        is_ours = cls is InferenceSession and cls._replaced in other.__mro__
        return True if is_ours else NotImplemented


class InferenceSession(_Session):
    """A compiled ONNX model, with the interface of `onnxruntime.InferenceSession`.

    Any number of threads may run it at once.

    Args:
        path_or_bytes: The model.
        sess_options: A `tenon.SessionOptions`, or ONNX Runtime's own.
        providers: The model runs on the CPU. Asking for another provider gives a warning.
    """

    # Programs read ONNX Runtime's private attributes, such as _model_path, so these have its names.
    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: Any = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"the model is a {type(path_or_bytes).__name__}, not a path or bytes")
        source = path_or_bytes if isinstance(path_or_bytes, bytes) else os.fsdecode(path_or_bytes)
        self._model_path = source if isinstance(source, str) else None
        if isinstance(source, str) or len(source) <= _MOST_BYTES_KEPT:
            self._model_bytes = source if isinstance(source, bytes) else None
        options = self._sess_options = SessionOptions() if sess_options is None else sess_options
        if not hasattr(options, "get_session_config_entry"):
            raise TypeError(f"sess_options is a {type(options).__name__}, not a SessionOptions")
        try:
            self._providers = _usable_providers(providers, provider_options)
        except ValueError as cause:
            if int(kwargs.get("enable_fallback", 1)) != 1:
                raise
            warnings.warn(f"{cause}; the model runs on the CPU", stacklevel=2)
            self._providers = [_CPU]
        self._tenon_load(source)

    @functools.cached_property
    def _model_bytes(self) -> bytes | None:
        raise AttributeError("Tenon's session keeps no _model_bytes of a model larger than 4 MiB")

    def _tenon_load(self, source: str | bytes) -> None:
        options = self._sess_options
        model = (ProfiledModel if options.enable_profiling else Model)(source, options)
        self._tenon_model = model
        self._inputs_meta, self._outputs_meta, self._overridable_initializers = (
            [port.node_arg() for port in ports]
            for ports in (
                model.description.inputs,
                model.description.outputs,
                model.description.defaults,
            )
        )
        self._model_meta = model.description.metadata

    def run(
        self, output_names: Names, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        """The outputs of these names, or all of them. They are the caller's to keep."""
        return self._tenon_model.run(output_names, input_feed, run_options)

    def run_with_ort_values(
        self, output_names: Names, input_dict_ort_values: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        results = self._tenon_model.run(output_names, input_dict_ort_values, run_options)
        return self._tenon_model.ort_values(output_names, results)

    def run_async(
        self,
        output_names: Names,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: Any = None,
    ) -> None:
        """Another thread calls `callback(results, user_data, error)`, with "" for no error."""
        model, feed = self._tenon_model, dict(input_feed)
        model.require_inputs(feed)

        def work() -> None:
            try:
                results, message = model.run(output_names, feed, run_options), ""
            except Exception as cause:
                results, message = [], str(cause)
            try:
                callback(results, user_data, message)
            except Exception:
                sys.excepthook(*sys.exc_info())

        _background(os.getpid()).submit(work)

    def io_binding(self) -> IOBinding:
        return InferenceSession._binding_class(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: Any = None) -> None:
        iobinding._run(self._tenon_model, run_options)

    def create_ortvalue_from_shape_and_type(
        self, shape: Sequence[int], element_type: Any, device_type: str, *device: int, **named: int
    ) -> Any:
        made = OrtValue.ortvalue_from_shape_and_type(shape, element_type, device_type)
        return as_ort_value(made.numpy())

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._overridable_initializers

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> Any:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: {} for name in self._providers}

    def set_providers(
        self, providers: Providers = None, provider_options: ProviderOptions = None
    ) -> None:
        """Loads the model again if its options have changed."""
        self._providers = _usable_providers(providers, provider_options)
        model, path = self._tenon_model, self._model_path
        if read_settings(self._sess_options, model.description, path is not None) == model.settings:
            return
        source = path or getattr(self, "_model_bytes", None)
        if source is None:
            raise error(
                REFUSED_OPTION,
                "set_providers cannot apply the changed options, since a session does not keep "
                "the bytes of a large model: make a new session",
            )
        self._tenon_load(source)

    def release_captured_graph(self, graph_annotation_id: int = 0) -> None:
        """Only other providers capture any."""

    def end_profiling(self) -> str:
        """Writes the profile, and returns its path. That is "" if there is none."""
        model = self._tenon_model
        return model.finish() or "" if isinstance(model, ProfiledModel) else ""

    def get_profiling_start_time_ns(self) -> int:
        model = self._tenon_model
        return model.start_ns if isinstance(model, ProfiledModel) else 0

    def disable_fallback(self) -> None:
        """There is no other provider to fall back from."""

    def enable_fallback(self) -> None:
        """There is no other provider to fall back from."""

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        """Only other providers have any."""

    def get_tuning_results(self) -> list[Any]:
        return []

    def set_tuning_results(self, results: Sequence[Any], *, error_on_invalid: bool = False) -> None:
        if results and error_on_invalid:
            raise Error("the tuning results are for a provider that the session does not have")


@functools.cache
def _background(process: int) -> Any:
    """A forked process has none of its parent's threads, and gets a pool of its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(thread_name_prefix="tenon.run_async")


def _usable_providers(providers: Providers, options: ProviderOptions) -> list[str]:
    if providers is None:
        return [_CPU]
    if isinstance(providers, str):
        providers = [providers]
    if options is not None and len(options) != len(providers):
        raise ValueError("'providers' and 'provider_options' must be equally long")
    names = [each[0] if isinstance(each, tuple) and each else each for each in providers]
    if not all(isinstance(name, str) for name in names):
        raise ValueError(
            f"the providers are {providers!r}, expected names or (name, options) pairs"
        )
    for name in names:
        if name not in (_CPU, _IDLE_PROVIDER):
            warnings.warn(f"Tenon has no provider {name!r}, and runs on the CPU", stacklevel=3)
    return [_IDLE_PROVIDER, _CPU] if _IDLE_PROVIDER in names else [_CPU]
