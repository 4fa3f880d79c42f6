"""A program that works today must work with every later release."""

import inspect
import re

import public_names
import pytest
from helpers import ROOT
from public_names import GIVEN, REFERENCE, SECTIONS, SNAPSHOT, attributes

import taichi_phys as tp

EXPORTED = [getattr(tp, name) for name in tp.__all__]
CLASSES = [*filter(inspect.isclass, EXPORTED), *(kind for kind, _ in GIVEN.values())]


def test_the_public_names_and_signatures_are_those_of_the_snapshot():
    """After adding one, run `make reference`. Do not take one away, or change it."""
    assert public_names.snapshot() == SNAPSHOT.read_text("utf-8")


def test_the_reference_is_up_to_date():
    assert public_names.reference() == REFERENCE.read_text("utf-8"), "run `make reference`"


def test_the_reference_has_every_exported_name_once():
    listed = [name for pages in SECTIONS.values() for names in pages.values() for name in names.split()]
    assert sorted(listed) == sorted(tp.__all__)


def test_every_class_that_a_public_name_gives_is_in_the_snapshot():
    owned = [getattr(kind, name, None) for kind in CLASSES for name in attributes(kind)]
    functions = filter(inspect.isfunction, [*EXPORTED, *(getattr(each, "fget", each) for each in owned)])
    hints = [inspect.signature(function).return_annotation for function in functions]
    for kind in CLASSES:
        hints += [hint for name, hint in inspect.get_annotations(kind).items() if not name.startswith("_")]
    given = set(re.findall(r"taichi_phys[\w.]*\.(\w+)", repr(hints)))
    assert "Recording" in given
    assert given <= {base.__name__ for kind in CLASSES for base in kind.__mro__}


@pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: kind.__name__)
def test_a_private_subclass_adds_no_public_name(kind):
    for subclass in kind.__subclasses__():
        assert subclass in CLASSES or attributes(subclass) == attributes(kind)


def test_the_manual_names_every_flag():
    manual = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    flags = set(re.findall(r"--[a-z][\w-]*", SNAPSHOT.read_text("utf-8")))
    assert flags <= set(re.findall(r"--[a-z][\w-]*", manual))
