"""docs/python.md lists exactly the public API, with its real parameters and defaults."""

import ast
import dataclasses
import importlib
import inspect
import operator

import pytest

import lightdata
import lightdata.photometry

from .pages import Page

ROWS = Page("docs/python.md").list_table_rows()
OPERATORS_SECTION, SETTINGS_SECTION = "bpy.ops.lumifarm", "scene.lumifarm"
PUBLIC_NAMES = {
    "lightdata": set(lightdata.__all__),
    "scenes.build": {"build"},
    "blender_addon.fixtures.batch": {"prepare_files", "Source"},
    "trainer.lightmover.pipeline": {"LightMoverPipeline"},
    "trainer.data.config": {"DataConfig"},
    "trainer.data.pairs": {"PairDataset"},
    "trainer.data.relighting": {"relight_pairs", "Pairs"},
    "trainer.loop.task": {"Task"},
    "trainer.loop.engine": {"train"},
    "trainer.loop.checkpoint": {"Run"},
    "trainer.imaging.io": {"read_photo", "write_photo"},
    "trainer.imaging.masks": {"read_mask"},
}
# Every member of these classes is either documented or listed here.
INTERNAL_MEMBERS = {
    ("lightdata", "Dataset"): {"store", "incomplete_views", "read_view", "view_ids"},
    ("lightdata", "View"): {"id", "store"},
    ("lightdata", "Frame"): {"has_member", "number", "read", "view"},
    ("trainer.data.relighting", "Pairs"): set(),
    ("trainer.loop.task", "Task"): set(),
}
INTERNAL_OPERATOR_PROPERTIES = {"rna_type", "filter_glob"}
INTERNAL_SETTINGS = {
    *("rna_type", "name", "home", "shots_collection", "marks_collection"),
    *("rolls", "loaded_recipe"),
}


def list_entries(section):
    """Return the entries of a section, such as "Frame.layer(name)" or "View.frames"."""
    return [entry for row in ROWS if row.section == section for entry in row.names]


def get_name(entry):
    return entry.partition("(")[0]


def parse_signature(entry, namespace):
    """Return the signature written in `entry`, with its defaults evaluated in `namespace`."""
    return inspect.signature(eval(f"lambda {entry.partition('(')[2][:-1]}: None", dict(namespace)))


def get_actual_signature(function, documented):
    """Return the signature without `self` and annotations.

    A default that `documented` abbreviates as `...` is abbreviated in the result too.
    """
    parameters = []
    for name, parameter in inspect.signature(function).parameters.items():
        is_abbreviated = getattr(documented.parameters.get(name), "default", None) is ...
        if is_abbreviated and parameter.default is not parameter.empty:
            parameter = parameter.replace(default=...)
        if name != "self":
            parameters.append(parameter.replace(annotation=parameter.empty))
    return inspect.Signature(parameters)


def list_members(class_):
    """Return the methods, properties, fields and instance attributes that the class defines."""
    names = {*vars(class_), *inspect.get_annotations(class_)}
    if not dataclasses.is_dataclass(class_):
        for node in ast.walk(ast.parse(inspect.getsource(class_))):
            is_assignment = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            if is_assignment and ast.unparse(node.value) == "self":
                names.add(node.attr)
    return {name for name in names if not name.startswith("_")}


def import_module(name):
    if not name.startswith("lightdata"):
        pytest.importorskip("torch" if name.startswith("trainer") else "bpy")
    return importlib.import_module(name)


def get_property_default(rna_property):
    if rna_property.type == "COLLECTION":
        return []
    is_array = getattr(rna_property, "is_array", False)
    return tuple(rna_property.default_array) if is_array else rna_property.default


@pytest.fixture
def bpy_with_addon(empty_blend):
    import blender_addon

    blender_addon.register()
    yield empty_blend
    blender_addon.unregister()


def test_sections_match_public_modules():
    assert {row.section for row in ROWS} == {*PUBLIC_NAMES, OPERATORS_SECTION, SETTINGS_SECTION}


@pytest.mark.parametrize("module_name", PUBLIC_NAMES)
def test_names_and_signatures_match(module_name):
    module, entries = import_module(module_name), list_entries(module_name)
    assert {get_name(entry).partition(".")[0] for entry in entries} == PUBLIC_NAMES[module_name]
    for entry in entries:
        name = get_name(entry)
        if name != entry:
            documented = parse_signature(entry, vars(module))
            actual = get_actual_signature(operator.attrgetter(name)(module), documented)
            assert documented == actual, name
        elif "." in name:
            class_name, _, member = name.partition(".")
            class_ = getattr(module, class_name)
            assert member in list_members(class_), name
            assert not inspect.isroutine(getattr(class_, member, None)), f"{name} is a method"
        else:
            assert inspect.isclass(getattr(module, name)), f"{name} needs a signature"


@pytest.mark.parametrize(("module_name", "class_name"), INTERNAL_MEMBERS)
def test_class_members_match(module_name, class_name):
    members = list_members(getattr(import_module(module_name), class_name))
    names = (get_name(entry).partition(".") for entry in list_entries(module_name))
    documented = {member for owner, _, member in names if owner == class_name and member}
    assert documented == members - INTERNAL_MEMBERS[module_name, class_name]


def test_exported_functions_are_defined_in_photometry():
    for name in filter(str.islower, lightdata.__all__):
        assert getattr(lightdata, name) is getattr(lightdata.photometry, name)


def test_operators_and_their_defaults_match(bpy_with_addon):
    documented, actual = {}, {}
    for entry in list_entries(OPERATORS_SECTION):
        parameters = parse_signature(entry, {}).parameters.values()
        documented[get_name(entry)] = {p.name: p.default for p in parameters}
    for name in dir(bpy_with_addon.ops.lumifarm):
        rna_type = getattr(bpy_with_addon.ops.lumifarm, name).get_rna_type()
        actual[name] = {
            identifier: get_property_default(rna_property)
            for identifier, rna_property in rna_type.properties.items()
            if identifier not in INTERNAL_OPERATOR_PROPERTIES
        }
    assert documented == actual


def test_scene_settings_match(bpy_with_addon):
    actual = set(bpy_with_addon.context.scene.lumifarm.bl_rna.properties.keys())
    assert set(list_entries(SETTINGS_SECTION)) == actual - INTERNAL_SETTINGS
