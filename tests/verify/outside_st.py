"""Runs Structured Text with third-party tools: tree-sitter's parser and plx's simulator.

This module only converts the tree-sitter tree to a plx model. It uses none of patterncc's parsing.
"""

import tree_sitter
import tree_sitter_iec61131_3_st
from plx.model.pou import POU
from plx.simulate import simulate

OPERATORS = {"+": "ADD", "-": "SUB", "*": "MUL", "/": "DIV", "=": "EQ", "<>": "NE"}
OPERATORS |= {"<": "LT", "<=": "LE", ">": "GT", ">=": "GE"}


def get_text(node):
    return node.text.decode()


def get_field(node, name):
    return node.child_by_field_name(name)


def get_field_text(node, name):
    return get_text(get_field(node, name))


def get_children(node):
    return [child for child in node.named_children if child.type != "comment"]


def get_operator(node):
    return next(get_text(child) for child in node.children if not child.is_named).upper()


def build_constant_operation(left, operator, constant):
    right = {"kind": "literal", "value": str(constant)}
    return {"kind": "binary", "op": operator, "left": left, "right": right}


def build_conversion(function_name, source):
    """Convert `source`. plx's integers have no width, so the sign bit is handled explicitly."""
    if function_name == "INT_TO_WORD":
        return build_constant_operation(source, "AND", 0xFFFF)
    if function_name == "WORD_TO_INT":
        biased_value = build_constant_operation(source, "XOR", 0x8000)
        return build_constant_operation(biased_value, "SUB", 0x8000)
    target_type = {"kind": "primitive", "type": function_name.split("_TO_")[1]}
    return {"kind": "type_conversion", "target_type": target_type, "source": source}


def convert_field(node, name):
    return convert_expression(get_field(node, name))


def convert_expression(node):
    match node.type:
        case "identifier":
            return {"kind": "variable_ref", "name": get_text(node)}
        case "parenthesized_expression":
            return convert_expression(get_children(node)[0])
        case "binary_expression":
            operator = get_operator(node)
            return {
                "kind": "binary",
                "op": OPERATORS.get(operator, operator),
                "left": convert_field(node, "left"),
                "right": convert_field(node, "right"),
            }
        case "unary_expression":
            operator = "NEG" if get_operator(node) == "-" else "NOT"
            return {"kind": "unary", "op": operator, "operand": convert_field(node, "operand")}
        case "index_expression":
            array = convert_field(node, "object")
            return {
                "kind": "array_access",
                "array": array,
                "indices": [convert_field(node, "index")],
            }
        case "member_access_expression":
            instance = convert_field(node, "object")
            member_name = get_field_text(node, "member")
            return {"kind": "member_access", "struct": instance, "member": member_name}
        case "call_expression":
            source = convert_expression(get_children(get_field(node, "arguments"))[0])
            return build_conversion(get_field_text(node, "function"), source)
    assert node.type.endswith("_literal"), node.type
    literal = get_text(node)
    return {"kind": "literal", "value": str(int(literal[3:], 16)) if "16#" in literal else literal}


def convert_block(nodes, variable_types):
    return [
        convert_statement(node, variable_types)
        for node in nodes
        if node.is_named and node.type not in ("empty_statement", "comment")
    ]


def convert_branch(node, body_field, variable_types):
    body = convert_block(node.children_by_field_name(body_field), variable_types)
    return {"condition": convert_field(node, "condition"), "body": body}


def convert_if_statement(node, variable_types):
    elsif_branches = []
    else_nodes = []
    for child in get_children(node):
        if child.type == "elsif_clause":
            elsif_branches.append(convert_branch(child, "body", variable_types))
        elif child.type == "else_clause":
            else_nodes += get_children(child)
    return {
        "kind": "if",
        "if_branch": convert_branch(node, "consequence", variable_types),
        "elsif_branches": elsif_branches,
        "else_body": convert_block(else_nodes, variable_types),
    }


def convert_call(call, variable_types):
    instance_name = get_field_text(call, "function")
    inputs, outputs = {}, {}
    for argument in get_children(get_field(call, "arguments")):
        bindings = outputs if get_operator(argument) == "=>" else inputs
        bindings[get_field_text(argument, "name")] = convert_field(argument, "value")
    return {
        "kind": "fb_invocation",
        "instance_name": instance_name,
        "fb_type": variable_types[instance_name],
        "inputs": inputs,
        "outputs": outputs,
    }


def convert_statement(node, variable_types):
    match node.type:
        case "assignment_statement":
            target = convert_field(node, "left")
            return {"kind": "assignment", "target": target, "value": convert_field(node, "right")}
        case "if_statement":
            return convert_if_statement(node, variable_types)
        case "for_statement":
            return {
                "kind": "for",
                "loop_var": get_field_text(node, "control"),
                "from_expr": convert_field(node, "start"),
                "to_expr": convert_field(node, "end"),
                "body": convert_block(node.children_by_field_name("body"), variable_types),
            }
        case "exit_statement":
            return {"kind": "exit"}
    assert node.type == "invocation_statement", node.type
    return convert_call(get_children(node)[0], variable_types)


def convert_type(node, named_types):
    if node.type == "array_type":
        dimension = {"upper": int(get_field_text(get_field(node, "range"), "upper"))}
        element_type = convert_type(get_field(node, "element_type"), named_types)
        return {"kind": "array", "element_type": element_type, "dimensions": [dimension]}
    if node.type == "elementary_type":
        return {"kind": "primitive", "type": get_text(node)}
    return named_types.get(get_text(node), {"kind": "named", "name": get_text(node)})


def iter_declarations(unit):
    """Yield the name and the declaration node of each variable of `unit`."""
    for section in get_children(unit):
        for declaration in get_children(section):
            if declaration.type == "variable_declaration":
                for name_node in declaration.children_by_field_name("names"):
                    if name_node.is_named:
                        yield get_text(name_node), declaration


def convert_unit(node, named_types):
    """Make every variable static. plx passes any array by reference, as VAR_IN_OUT requires."""
    variables = []
    variable_types = {}
    for name, declaration in iter_declarations(node):
        variable_types[name] = get_field_text(declaration, "type")
        data_type = convert_type(get_field(declaration, "type"), named_types)
        initializer = get_field(declaration, "initial_value")
        initial_value = initializer and get_text(initializer)
        variables.append({"name": name, "data_type": data_type, "initial_value": initial_value})
    statements = convert_block(node.children_by_field_name("body"), variable_types)
    return POU(
        pou_type="PROGRAM" if node.type == "program_declaration" else "FUNCTION_BLOCK",
        name=get_field_text(node, "name"),
        interface={"static_vars": variables},
        networks=[{"statements": statements}],
    )


def create_third_party_plc(source, entry, scan_ms=10):
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_iec61131_3_st.language()))
    root = parser.parse(source.encode()).root_node
    assert not root.has_error
    named_types = {}
    units = {}
    for node in get_children(root):
        if node.type == "type_declaration":
            for declaration in get_children(node):
                definition = convert_type(get_field(declaration, "definition"), {})
                named_types[get_field_text(declaration, "name")] = definition
        elif node.type in ("function_block_declaration", "program_declaration"):
            units[get_field_text(node, "name")] = convert_unit(node, named_types)
    return simulate(units[entry], pous=list(units.values()), scan_period_ms=scan_ms)
