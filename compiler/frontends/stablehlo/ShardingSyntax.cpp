// Shardy's attributes as text. What only steers its propagation is read and dropped.
#include "compiler/frontends/stablehlo/Family.h"
#include "format/Collectives.h"

#include "mlir/IR/DialectImplementation.h"

using namespace mlir;

namespace tenon::sdy {

using Delimiter = AsmParser::Delimiter;

ParseResult parseAxes(AsmParser &parser, ArrayAttr &axes) {
  SmallVector<Attribute> names;
  auto parseAxis = [&]() -> ParseResult {
    if (succeeded(parser.parseOptionalQuestion()))
      return success();
    std::string name;
    if (parser.parseString(&name))
      return failure();
    if (int64_t size = 0; succeeded(parser.parseOptionalColon())) {
      name += partOfAxis;
      if (parser.parseLParen() || parser.parseInteger(size) || parser.parseRParen() ||
          parser.parseInteger(size))
        return failure();
    }
    names.push_back(parser.getBuilder().getStringAttr(name));
    return success();
  };
  ParseResult result = parser.parseCommaSeparatedList(Delimiter::Braces, parseAxis);
  axes = parser.getBuilder().getArrayAttr(names);
  return result;
}

void printAxes(AsmPrinter &printer, Operation *, ArrayAttr axes) {
  printer << '{';
  llvm::interleaveComma(axes, printer);
  printer << '}';
}

ParseResult parseShardings(AsmParser &parser, ArrayAttr &shardings) {
  SmallVector<Attribute> all;
  if (parser.parseCommaSeparatedList(Delimiter::Square, [&] {
        return success(all.emplace_back(ShardingAttr::parse(parser, {})) != nullptr);
      }))
    return failure();
  shardings = parser.getBuilder().getArrayAttr(all);
  return success();
}

void printShardings(AsmPrinter &printer, Operation *, ArrayAttr shardings) {
  printer << '[';
  llvm::interleaveComma(shardings.getAsRange<ShardingAttr>(), printer,
                        [&](ShardingAttr sharding) { sharding.print(printer); });
  printer << ']';
}

LogicalResult MeshAttr::verify(function_ref<InFlightDiagnostic()> error, ArrayRef<StringAttr> axes,
                               ArrayRef<int64_t> sizes, ArrayRef<int64_t> devices) {
  int64_t count = 1;
  for (int64_t size : sizes) {
    if (size < 1 || size > mostRanks / count)
      return error() << "a mesh needs a device, and the limit on their number is " << mostRanks;
    count *= size;
  }
  // A mesh without axes names a single device.
  if (!devices.empty() && !axes.empty() &&
      !std::ranges::is_permutation(devices, ttir::otherDims(count, {})))
    return error() << "device_ids must list each device of the mesh once";
  return success();
}

std::optional<int64_t> MeshAttr::find(Attribute axis) const {
  int64_t index = llvm::find(getAxes(), axis) - getAxes().begin();
  return index < std::ssize(getAxes()) ? std::optional(index) : std::nullopt;
}

Attribute MeshAttr::parse(AsmParser &parser, Type) {
  SmallVector<StringAttr> axes;
  Dims sizes, devices;
  auto parseDevice = [&] { return parser.parseInteger(devices.emplace_back()); };
  auto parseAxis = [&] {
    std::string name;
    bool fails = parser.parseString(&name) || parser.parseEqual() ||
                 parser.parseInteger(sizes.emplace_back());
    axes.push_back(parser.getBuilder().getStringAttr(name));
    return failure(fails);
  };
  if (parser.parseLess() || parser.parseCommaSeparatedList(Delimiter::Square, parseAxis) ||
      (succeeded(parser.parseOptionalComma()) &&
       (parser.parseKeyword("device_ids") || parser.parseEqual() ||
        parser.parseCommaSeparatedList(Delimiter::Square, parseDevice))) ||
      parser.parseGreater())
    return {};
  return getChecked([&] { return parser.emitError(parser.getNameLoc()); }, parser.getContext(),
                    ArrayRef(axes), ArrayRef(sizes), ArrayRef(devices));
}

void MeshAttr::print(AsmPrinter &printer) const {
  printer << "<[";
  llvm::interleaveComma(llvm::seq(getAxes().size()), printer,
                        [&](size_t i) { printer << getAxes()[i] << '=' << getSizes()[i]; });
  if (!getDevices().empty())
    llvm::interleaveComma(getDevices(), printer << "], device_ids=[");
  printer << "]>";
}

Attribute ShardingAttr::parse(AsmParser &parser, Type) {
  Attribute mesh;
  SmallVector<ArrayAttr> dims;
  ArrayAttr unreduced = parser.getBuilder().getArrayAttr({}), other;
  StringRef word;
  auto parseDim = [&] {
    ParseResult result = parseAxes(parser, dims.emplace_back());
    std::ignore = parser.parseOptionalKeyword(&word); // A priority.
    return result;
  };
  // The mesh is written out, or named.
  auto parseMesh = [&]() -> ParseResult {
    if (failed(parser.parseOptionalKeyword("mesh")))
      return parser.parseAttribute(mesh);
    mesh = MeshAttr::parse(parser, {});
    return success(mesh != nullptr);
  };
  if (parser.parseLess() || parseMesh() || parser.parseComma() ||
      parser.parseCommaSeparatedList(Delimiter::Square, parseDim))
    return {};
  while (succeeded(parser.parseOptionalComma())) {
    if (parser.parseKeyword(&word) || parser.parseEqual())
      return {};
    ArrayAttr &axes = word == "unreduced" ? unreduced : other;
    std::ignore = parser.parseOptionalKeyword(&word); // How it is to be reduced.
    if (parseAxes(parser, axes))
      return {};
  }
  return parser.parseGreater() ? Attribute() : get(parser.getContext(), mesh, dims, unreduced);
}

void ShardingAttr::print(AsmPrinter &printer) const {
  printer << '<' << getMesh() << ", [";
  llvm::interleaveComma(getDims(), printer,
                        [&](ArrayAttr axes) { printAxes(printer, nullptr, axes); });
  printer << ']';
  if (!getUnreduced().empty())
    printAxes(printer << ", unreduced=", nullptr, getUnreduced());
  printer << '>';
}

} // namespace tenon::sdy
