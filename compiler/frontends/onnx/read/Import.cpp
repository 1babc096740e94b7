#include "compiler/frontends/onnx/read/Import.h"

#include "compiler/frontends/onnx/Node.h"
#include "compiler/frontends/onnx/read/Order.h"
#include "compiler/frontends/onnx/read/Tensors.h"
#include "compiler/support/Limits.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace mlir;

namespace tenon::onnx {
namespace {

using base::fail;

/// A later opset may give an op another meaning.
constexpr int64_t newestOpset = 29;

/// What the nodes of one graph can see.
struct Scope {
  Value find(Text name) const {
    Value value = values.lookup(name);
    return value || !outer ? value : outer->find(name);
  }

  void define(Text name, Value value) {
    if (!name.empty() && !values.try_emplace(name, value).second)
      fail("the graph defines ", quoted(name), " twice");
  }

  const Opsets &opsets;
  /// Inside a function, the attributes of its call.
  const std::map<Text, const StoredAttribute *> &given;
  const Scope *outer = nullptr;
  int64_t depth = 0;
  llvm::StringMap<Value> values = {};
};

class Importer {
public:
  Importer(const Model &model, FileLineColLoc file)
      : model(model), file(file), builder(file.getContext()), tensors(file.getFilename().str()) {
    for (const Function &function : model.functions)
      functions[{function.domain, function.body.name, function.overload}] = &function;
  }

  OwningOpRef<ModuleOp> import() {
    OwningOpRef<ModuleOp> module = ModuleOp::create(file);
    builder.setInsertionPointToEnd(module->getBody());
    auto main = func::FuncOp::create(builder, file, "main", builder.getFunctionType({}, {}));
    Block *body = builder.createBlock(&main.getBody());
    absent = builder.create(file, builder.getStringAttr(absentOp), {}, none())->getResult(0);

    std::map<Text, const StoredAttribute *> noAttributes;
    Scope scope{model.opsets, noAttributes};
    SmallVector<DictionaryAttr> arguments, results;
    for (const ValueInfo &input : requiredInputs(model.graph)) {
      arguments.push_back(describePort(input, "the input "));
      if (input.type == 0)
        fail("the input ", quoted(input.name), " has no type");
      scope.define(input.name, body->addArgument(declaredType(input), file));
    }
    for (const ValueInfo &output : model.graph.outputs)
      results.push_back(describePort(output, "the output "));
    SmallVector<Value> outputs = addGraph(model.graph, scope);
    func::ReturnOp::create(builder, file, outputs);
    main.setType(builder.getFunctionType(body->getArgumentTypes(), ValueRange(outputs).getTypes()));
    main.setAllArgAttrs(arguments);
    main.setAllResultAttrs(results);
    refuseUnsupported();
    return module;
  }

private:
  Type none() { return builder.getNoneType(); }

  /// `none` if the model does not say.
  Type declaredType(const ValueInfo &value) {
    if (value.type == 0)
      return none();
    Type element = elementTypeOf(value.type, builder.getContext());
    if (!value.shape)
      return UnrankedTensorType::get(element);
    auto sizeOf = [](const Dimension &dim) { return dim.size.value_or(ShapedType::kDynamic); };
    return RankedTensorType::get(llvm::map_to_vector(*value.shape, sizeOf), element);
  }

  /// The attributes of an input or an output of the model.
  DictionaryAttr describePort(const ValueInfo &value, const char *role) {
    return base::naming(role + quoted(value.name), [&] {
      if (!value.otherKind.empty())
        fail("it is ", value.otherKind, ", and only tensors of numbers are supported");
      base::require(llvm::json::isUTF8(value.name), "its name is not UTF-8");
      NamedAttrList attributes;
      attributes.set("ttir.name", builder.getStringAttr(value.name));
      if (value.type != 0)
        attributes.set(elementAttr, TypeAttr::get(elementTypeOf(value.type, builder.getContext())));
      SmallVector<StringRef> names;
      for (const Dimension &dim : value.shape.value_or(std::vector<Dimension>()))
        names.push_back(dim.name);
      attributes.set(dimensionsAttr, builder.getStrArrayAttr(names));
      return attributes.getDictionary(builder.getContext());
    });
  }

  /// A function's constants are read once, however often it is called.
  ElementsAttr constantOf(const StoredTensor &tensor) {
    ElementsAttr &known = constants[&tensor];
    if (!known)
      known = tensors.read(tensor, builder.getContext());
    return known;
  }

  /// Adds a graph whose inputs `scope` has, and gives its outputs.
  SmallVector<Value> addGraph(const Graph &graph, Scope &scope) {
    if (scope.depth > maxDepth)
      fail("functions and subgraphs nest more than ", maxDepth,
           " deep, or a function calls itself");
    for (const StoredTensor &initializer : graph.initializers) {
      OperationState state(nextPlace(), "onnx.Constant");
      state.addTypes(none());
      state.addAttribute("value", constantOf(initializer));
      state.addAttribute(titleAttr, builder.getStringAttr(quoted(initializer.name)));
      // An error about its values can then name it.
      state.location = NameLoc::get(cast<StringAttr>(state.attributes.get(titleAttr)), file);
      scope.define(initializer.name, builder.create(state)->getResult(0));
    }
    for (const StoredNode *node : inOrderOfUse(graph))
      addNode(*node, scope);
    SmallVector<Value> outputs;
    for (const ValueInfo &output : graph.outputs) {
      outputs.push_back(scope.find(output.name));
      if (!outputs.back())
        fail("nothing in the graph gives its output ", quoted(output.name));
    }
    return outputs;
  }

  /// Initializers and nodes are numbered as the lines of a file would be.
  Location nextPlace() {
    if (++nodeCount > maxInlinedOps)
      fail("with its functions inlined, the model has more than ", maxInlinedOps,
           " nodes, which is the limit");
    return FileLineColLoc::get(file.getFilename(), nodeCount, 0);
  }

  void addNode(const StoredNode &node, Scope &scope) {
    Location place = nextPlace();
    SmallVector<Value> inputs;
    for (Text name : node.inputs) {
      inputs.push_back(name.empty() ? absent : scope.find(name));
      if (!inputs.back())
        fail(describeNode(node), " takes ", quoted(name), ", which nothing in the graph gives");
    }
    std::map<Text, const StoredAttribute *> attributes;
    for (const StoredAttribute &attribute : node.attributes) {
      if (attribute.reference.empty())
        attributes[attribute.name] = &attribute;
      else if (scope.given.contains(attribute.reference))
        attributes[attribute.name] = scope.given.at(attribute.reference);
    }

    auto function = functions.find({node.domain, node.op, node.overload});
    SmallVector<Value> outputs =
        function == functions.end()
            ? addOp(node, place, inputs, attributes, scope)
            : addCall(node, *function->second, inputs, std::move(attributes), scope.depth);
    for (auto [name, value] : llvm::zip(node.outputs, outputs))
      scope.define(name, value);
  }

  SmallVector<Value> addCall(const StoredNode &node, const Function &function, ValueRange inputs,
                             std::map<Text, const StoredAttribute *> attributes, int64_t depth) {
    const Graph &body = function.body;
    if (inputs.size() > body.inputs.size() || node.outputs.size() > body.outputs.size())
      fail(describeNode(node), " has more inputs or outputs than its function");
    for (const StoredAttribute &attribute : function.defaults)
      attributes.emplace(attribute.name, &attribute);
    for (const StoredAttribute *attribute : llvm::make_second_range(attributes))
      if (attribute->graph)
        fail(describeNode(node), " gives its function a graph, which is not supported");
    Opsets opsets = function.opsets;
    opsets.insert(model.opsets.begin(), model.opsets.end());
    Scope scope{opsets, attributes, /*outer=*/nullptr, depth + 1};
    for (auto [number, input] : llvm::enumerate(body.inputs))
      scope.define(input.name, number < inputs.size() ? inputs[number] : absent);
    return addGraph(body, scope);
  }

  SmallVector<Value> addOp(const StoredNode &node, Location place, ValueRange inputs,
                           const std::map<Text, const StoredAttribute *> &attributes,
                           const Scope &scope) {
    if (!scope.opsets.contains(node.domain))
      fail(describeNode(node), " is of the domain ", quoted(node.domain),
           ", for which the model names no opset");
    int64_t opset = scope.opsets.at(node.domain);
    bool isStandard = node.domain == standardDomain;
    std::string name = isStandard ? std::string(node.op) : base::join(node.domain, '.', node.op);
    bool isSupported = findRule(name) && !StringRef(node.op).contains('.') &&
                       opset <= (isStandard ? newestOpset : 1);
    if (!isSupported)
      unsupported[{node.domain, node.op, opset}].push_back(&node);

    OperationState state(place, isSupported ? "onnx." + name : "onnx.unsupported");
    state.addOperands(inputs);
    state.types.assign(node.outputs.size(), none());
    SmallVector<StringRef> subgraphs;
    for (auto [key, attribute] : attributes) {
      if (attribute->graph) {
        subgraphs.push_back(key);
        addSubgraph(*attribute->graph, *state.addRegion(), scope);
      } else if (isSupported) {
        if (key.empty() || !llvm::all_of(key, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
          fail(describeNode(node), " has the impossible attribute ", quoted(key));
        state.addAttribute(key,
                           base::naming(describeNode(node), [&] { return convert(*attribute); }));
      }
    }
    if (!subgraphs.empty())
      state.addAttribute(subgraphsAttr, builder.getStrArrayAttr(subgraphs));
    state.addAttribute(opsetAttr, builder.getI64IntegerAttr(opset));
    state.addAttribute(titleAttr, builder.getStringAttr(describeNode(node)));
    return builder.create(state)->getResults();
  }

  void addSubgraph(const Graph &graph, Region &region, const Scope &outer) {
    OpBuilder::InsertionGuard guard(builder);
    Block *body = builder.createBlock(&region);
    Scope scope{outer.opsets, outer.given, &outer, outer.depth + 1};
    for (const ValueInfo &input : requiredInputs(graph))
      scope.define(input.name, body->addArgument(declaredType(input), file));
    builder.create(file, builder.getStringAttr("onnx.return"), addGraph(graph, scope));
  }

  Attribute convert(const StoredAttribute &attribute) {
    switch (attribute.kind) {
    case StoredAttribute::Float:
      return builder.getF32FloatAttr(attribute.real);
    case StoredAttribute::Int:
      return builder.getI64IntegerAttr(attribute.integer);
    case StoredAttribute::String:
      return builder.getStringAttr(attribute.text);
    case StoredAttribute::Floats:
      return builder.getDenseF32ArrayAttr(attribute.reals);
    case StoredAttribute::Ints:
      return builder.getDenseI64ArrayAttr(attribute.integers);
    case StoredAttribute::Strings:
      return builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(attribute.texts));
    default:
      if (attribute.kind != StoredAttribute::Tensor || !attribute.tensor)
        fail("its attribute ", quoted(attribute.name), " is of a kind that is not supported");
      return constantOf(*attribute.tensor);
    }
  }

  void refuseUnsupported() const {
    if (unsupported.empty())
      return;
    std::string list;
    for (const auto &[key, nodes] : unsupported) {
      auto [domain, op, opset] = key;
      list += base::join("\n  ", describeNode(*nodes.front()), ", of the domain ", quoted(domain),
                         " at version ", opset);
      if (nodes.size() > 1)
        list += base::join(", and ", nodes.size() - 1, " more like it");
      if (domain == standardDomain && opset > newestOpset)
        list += base::join(" (Tenon knows the versions up to ", newestOpset, ")");
    }
    fail("these ops are not supported:", list);
  }

  const Model &model;
  FileLineColLoc file;
  OpBuilder builder;
  TensorReader tensors;
  /// By domain, name and overload.
  std::map<std::tuple<Text, Text, Text>, const Function *> functions;
  DenseMap<const StoredTensor *, ElementsAttr> constants;
  /// By domain, op and opset.
  std::map<std::tuple<Text, Text, int64_t>, std::vector<const StoredNode *>> unsupported;
  Value absent;
  int64_t nodeCount = 0;
};

} // namespace

OwningOpRef<ModuleOp> importModel(const Model &model, FileLineColLoc file) {
  return Importer(model, file).import();
}

} // namespace tenon::onnx
