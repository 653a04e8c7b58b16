"""Reads and rewires shader node trees, through node groups, reroutes and muted nodes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import bpy

from ..blender.compat import get_active_tree


class NodeInstance(NamedTuple):
    """A node and its enclosing group nodes, which supply the values of its inputs."""

    node: Any
    groups: tuple[Any, ...] = ()

    def get_value(self, name: str | int) -> Any:
        """Return an input's constant value, or None if it varies over the surface."""
        socket, _ = _trace_input(self.node.inputs[name], self.groups)
        if socket.is_output and socket.node.type not in ("VALUE", "RGB"):
            return None
        return getattr(socket, "default_value", 0.0)

    def is_zero(self, name: str | int) -> bool:
        value = self.get_value(name)
        if value is None:
            return False
        return bool((value if isinstance(value, int | float) else max(value[:3])) <= 0)


def iter_node_instances(owner: Any, output: str = "Surface") -> Iterator[NodeInstance]:
    """Yield the nodes that contribute to the `output` socket of the output node.

    A Mix Shader with a factor of 0 or 1 contributes only one of its inputs.
    """
    tree = get_active_tree(owner)
    output_node = tree and tree.get_output_node("CYCLES")
    pending = [(output_node.inputs[output], ())] if output_node else []
    visited = set()
    while pending:
        socket, groups = _trace_input(*pending.pop())
        instance = NodeInstance(socket.node, groups)
        if socket.is_output and instance not in visited:
            visited.add(instance)
            yield instance
            inputs = [node_input for node_input in instance.node.inputs if node_input.enabled]
            if instance.node.type == "MIX_SHADER" and instance.get_value(0) in (0.0, 1.0):
                inputs = [inputs[1 + int(instance.get_value(0))]]
            pending += [(node_input, groups) for node_input in inputs]


def list_nested_trees(tree: Any) -> list[Any]:
    """Return `tree` and all node groups nested in it, without duplicates."""
    trees = [tree]
    for parent in trees:
        nested = dict.fromkeys(getattr(node, "node_tree", None) for node in parent.nodes)
        trees += [group for group in nested if group and group not in trees]
    return trees


def list_shader_trees() -> list[Any]:
    owners = (*bpy.data.materials, *bpy.data.lights, *bpy.data.worlds)
    groups = [group for group in bpy.data.node_groups if group.type == "SHADER"]
    return [tree for owner in owners if (tree := get_active_tree(owner))] + groups


def get_input_source(socket: Any) -> Any:
    """Return the output linked to `socket` in its own tree, or its value if it is unlinked."""
    link = _get_active_link(socket)
    return link.from_socket if link else socket.default_value


def connect_input(socket: Any, source: Any) -> None:
    """Link `socket` to `source` if that is an output socket, otherwise set it to that value."""
    if isinstance(source, bpy.types.NodeSocket):
        socket.id_data.links.new(source, socket)
        return
    for link in socket.links:
        socket.id_data.links.remove(link)
    socket.default_value = source


def add_node(tree: Any, node_type: str, inputs: dict[Any, Any], **settings: Any) -> Any:
    """Add a `ShaderNode<node_type>`, connect its `inputs` and return its first output."""
    node = tree.nodes.new(f"ShaderNode{node_type}")
    for name, setting in settings.items():
        setattr(node, name, setting)
    for key, source in inputs.items():
        connect_input(node.inputs[key], source)
    return node.outputs[0]


def multiply_input(socket: Any, factor: Any) -> None:
    """Multiply a scalar input by `factor`, a number or an output socket."""
    inputs = {0: get_input_source(socket), 1: factor}
    connect_input(socket, add_node(socket.id_data, "Math", inputs, operation="MULTIPLY"))


def list_consumers(output: Any) -> list[Any]:
    return [link.to_socket for link in output.links if not link.is_muted]


def _get_active_link(socket: Any) -> Any:
    links = socket.links if socket.is_linked else ()
    return next((link for link in links if link.is_valid and not link.is_muted), None)


def _trace_input(socket: Any, groups: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """Follow links to the output that computes `socket`, or to the unlinked input at the end."""
    while link := _get_active_link(socket):
        node, output = link.from_node, link.from_socket
        if node.mute:
            bypassed = [
                internal.from_socket
                for internal in node.internal_links
                if internal.to_socket == output
            ]
            if not bypassed:
                break
            socket = bypassed[0]
        elif node.type == "REROUTE":
            socket = node.inputs[0]
        elif node.type == "GROUP_INPUT" and groups:
            socket, groups = _find_matching_socket(output, groups[-1].inputs), groups[:-1]
        elif node.type == "GROUP" and (output_node := _get_group_output(node.node_tree)):
            socket, groups = _find_matching_socket(output, output_node.inputs), (*groups, node)
        else:
            return output, groups
    return socket, groups


def _get_group_output(tree: Any) -> Any:
    output_nodes = [node for node in tree.nodes if node.type == "GROUP_OUTPUT"] if tree else []
    return max(output_nodes, key=lambda node: node.is_active_output, default=None)


def _find_matching_socket(socket: Any, others: Any) -> Any:
    return next(other for other in others if other.identifier == socket.identifier)
