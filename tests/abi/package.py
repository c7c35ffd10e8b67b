"""The Python package's public names and signatures."""

import ast
import importlib
import inspect
import os
import re
import sys
from types import MethodType, ModuleType
from unittest import mock

from records import LineRecord, Skip

PEERS = ("cloudpickle", "dask", "dask.array", "distributed", "torch", "torch.autograd.function")
PEERS += ("torch.fx", "torch.nn", "torch.utils.data")


class StandIn(type):
    """Any name of a peer, so that the bridges import where PyTorch and Dask are missing."""

    def __getattr__(cls, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return StandIn(name, (), {})

    def __call__(cls, *given, **_):
        return given[0] if len(given) == 1 and callable(given[0]) else cls

    def __getitem__(cls, _):
        return cls


class Default:
    """Prints as a literal or a type's name, and otherwise as an ellipsis."""

    def __init__(self, value):
        is_plain = value is None or isinstance(value, (bool, int, float, str, tuple))
        self.text = repr(value) if is_plain else getattr(value, "__name__", "...")

    def __repr__(self):
        return self.text


def signature(function):
    parameters = [
        each.replace(
            annotation=each.empty,
            default=each.empty if each.default is each.empty else Default(each.default),
        )
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(parameters))


def is_ours(thing):
    return getattr(thing, "__module__", "").partition(".")[0] == "dim0"


def is_public(name):
    inner = "__init__", "__new__", "__post_init__", "__del__", "__getstate__", "__setstate__"
    return name not in inner and (not name.startswith("_") or name.endswith("__"))


def survey_class(path, cls):
    yield path
    if issubclass(cls, Exception):
        bases = cls.__mro__[1 : cls.__mro__.index(Exception)]
        yield from (f"{path} extends {base.__name__}" for base in bases)
    for maker in filter(inspect.isfunction, (cls.__new__, cls.__init__)):
        yield path + signature(MethodType(maker, cls))
    for base in filter(is_ours, cls.__mro__):
        fields = re.findall(r"self\.([a-z]\w*)(?:: [^=\n]+)? = ", inspect.getsource(base))
        fields += vars(base).get("__annotations__", ())
        yield from (f"{path}.{name}" for name in fields if is_public(name))
        for name in filter(is_public, vars(base)):
            member = getattr(cls, name, None)
            if inspect.isfunction(member) or inspect.ismethod(member):
                # What dataclasses add differs between versions of Python.
                if not name.startswith("_") or f" {name}" in inspect.getsource(base):
                    yield f"{path}.{name}{signature(member)}"
            elif not name.startswith("_"):
                yield f"{path}.{name}"
                if isinstance(member, property) and member.fset:
                    yield f"{path}.{name} can be set"


def survey_module(module):
    for name in module.__all__:
        path, thing = f"{module.__name__}.{name}", getattr(module, name)
        if isinstance(thing, ModuleType):
            yield from survey_module(thing)
        elif inspect.isclass(thing):
            yield from survey_class(path, thing)
        else:
            yield path + (signature(thing) if callable(thing) else "")


def survey():
    if os.environ["CAN_TEST_PACKAGE"] != "yes":
        raise Skip(f"whether this build can test the package: {os.environ['CAN_TEST_PACKAGE']}")
    sys.path.insert(0, "python")
    with mock.patch.dict(sys.modules, {name: StandIn(name, (), {}) for name in PEERS}):
        modules = map(importlib.import_module, ("dim0", "dim0.dask", "dim0.torch"))
        return [fact for module in modules for fact in survey_module(module)]


def parameters(fact):
    """Maps each name to its position, whether it is a keyword, and its default."""
    given = ast.parse(f"def f{fact[fact.index('(') :]}: pass").body[0].args
    ordered = given.posonlyargs + given.args
    defaults = [None] * (len(ordered) - len(given.defaults)) + given.defaults
    found = {}
    for at, (each, default) in enumerate(zip(ordered, defaults)):
        found[each.arg] = at, each in given.args, default and ast.dump(default)
    for each, default in zip(given.kwonlyargs, given.kw_defaults):
        found[each.arg] = None, True, default and ast.dump(default)
    if given.vararg:
        found["*"] = len(ordered), False, "()"
    if given.kwarg:
        found["**"] = None, True, "{}"
    return found


def takes_every_call(new, old):
    for name, (at, is_keyword, default) in old.items():
        if name not in new:
            return False
        new_at, is_still_keyword, new_default = new[name]
        if at not in (None, new_at) or is_keyword > is_still_keyword:
            return False
        if default not in (None, new_default):
            return False
    return all(default for name, (_, _, default) in new.items() if name not in old)


def is_kept(fact, present):
    name, is_callable, _ = fact.partition("(")
    if fact in present or not is_callable:
        return fact in present
    namesakes = (each for each in present if each.startswith(f"{name}("))
    return any(takes_every_call(parameters(each), parameters(fact)) for each in namesakes)


RECORD = LineRecord("python.txt", survey, is_kept)
