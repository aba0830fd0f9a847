"""Numba's compiler, without the work that our many small equations do not need."""

from typing import Any

from llvmlite.binding import Linkage
from numba.core import compiler, lowering, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering


class _Lower(lowering.Lower):
    """Does not search a tuple of numbers, entry by entry, for arrays whose users it must count."""

    def incref(self, kind: Any, value: Any) -> None:
        if self.context.data_model_manager[kind].contains_nrt_meminfo():
            super().incref(kind, value)

    def decref(self, kind: Any, value: Any) -> None:
        if self.context.data_model_manager[kind].contains_nrt_meminfo():
            super().decref(kind, value)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "capslib_lowering"
    lowering_class = _Lower


class _Kernel(JITCodeLibrary):
    """Code that Python calls. It is optimised once, with all its equations in place."""

    def add_ir_module(self, module: Any) -> None:
        # To unpack many hundreds of arguments takes microseconds, and to optimise that, seconds.
        for function in module.functions:
            if function.name.startswith("_ZN7cpython") and len(function.blocks) > 1000:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        # Kernels from the disk may have two editions of a helper, under one name.
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr and function.name.startswith("_ZN"):
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class _Equation(_Kernel):
    """Code that is only ever copied into kernels, and so needs no machine code of its own."""

    has_loops = False

    def _optimize_final_module(self) -> None:
        if self.has_loops:  # they are vectorised best before they are copied
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, name: str, environment: Any) -> None:
        """With no machine code, there is no place for Python's objects."""


class Pipeline(compiler.CompilerBase):
    """For a kernel, or for an equation that has nothing to do with Python's objects."""

    def define_pipelines(self) -> list[Any]:
        state = self.state
        kind = _Equation if state.flags.no_cpython_wrapper else _Kernel
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.library.has_loops = any(isinstance(each, types.Array) for each in state.args)
        steps = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
        steps.passes = [(_Lowering if s is NativeLowering else s, text) for s, text in steps.passes]
        steps.finalize()
        return [steps]
