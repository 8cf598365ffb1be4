"""Makes a valid model wrong in ways that still parse: a size, a type, a name, an attribute."""

import onnx
from onnx import numpy_helper

NUMBERS = [0, 1, -1, 2, -2, 3, 7, -100, 2**31, 2**62, -(2**63), 2**63 - 1]


def with_constant_indices(case):
    """A node test's model, with its integer inputs as initializers, as real models have them."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for declared, value in zip(model.graph.input, case.data_sets[0][0], strict=False):
        if getattr(value, "dtype", None) == "int64" and value.size <= 8:
            model.graph.initializer.append(numpy_helper.from_array(value, declared.name))
    return model


def _change_list(numbers, random):
    if numbers and random.random() < 0.6:
        numbers[random.randrange(len(numbers))] = random.choice(NUMBERS)
    elif numbers and random.random() < 0.5:
        numbers.pop()
    else:
        numbers.append(random.choice(NUMBERS[:6]))


def _change_input(tensor, random):
    sizes, choice = tensor.shape.dim, random.random()
    if choice < 0.2:
        tensor.elem_type = random.randrange(1, 29)
    elif choice < 0.3 or not sizes:
        sizes.add(dim_value=random.choice([1, 2]))
    elif choice < 0.45:
        del sizes[random.randrange(len(sizes)) :]
    elif choice < 0.7:
        random.choice(sizes).dim_param = random.choice("ab")
    else:
        random.choice(sizes).dim_value = random.choice([0, 0, 1, 2, 5, 2**40])


def _change_node(graph, random):
    node, choice = random.choice(graph.node), random.random()
    if node.attribute and choice < 0.6:
        attribute = random.choice(node.attribute)
        if attribute.g.node:
            _change_node(attribute.g, random)
        elif choice < 0.1:
            node.attribute.remove(attribute)
        elif attribute.type == attribute.INT:
            attribute.i = random.choice(NUMBERS)
        else:
            _change_list(attribute.ints, random)
    elif node.input and choice < 0.9:
        names = ["", *node.input, *(value.name for value in graph.input)]
        node.input[random.randrange(len(node.input))] = random.choice(names)
    else:
        del random.choice([node.input, node.output])[-1:]


def mutate(original, random):
    model = onnx.ModelProto()
    model.CopyFrom(original)
    graph = model.graph
    for output in graph.output:
        output.ClearField("type")
    for _ in range(random.choice([1, 1, 2, 3])):
        choice = random.random()
        if graph.input and choice < 0.45:
            _change_input(random.choice(graph.input).type.tensor_type, random)
        elif graph.initializer and choice < 0.65:
            tensor = random.choice(graph.initializer)
            if tensor.data_type == tensor.INT64:
                numbers = numpy_helper.to_array(tensor).ravel().tolist()
                _change_list(numbers, random)
                shape = [len(numbers)] if tensor.dims or len(numbers) != 1 else []
                tensor.CopyFrom(onnx.helper.make_tensor(tensor.name, tensor.INT64, shape, numbers))
        else:
            _change_node(graph, random)
    return model
