// `tenon inspect --graph`: a program's commands as a picture, through Graphviz.

#include "base/Descriptor.h"
#include "base/Files.h"
#include "format/program_generated.h"
#include "runtime/Commands.h"
#include "tools/tenon/Commands.h"
#include "tools/tenon/Values.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Program.h"

#include <set>
#include <sys/mman.h>

namespace tenon::cli {

using namespace runtime;

namespace {

/// For one of Graphviz's HTML labels, where it reads entities and backslashes.
std::string escaped(std::string_view text) {
  constexpr size_t longest = 120;
  std::string html;
  llvm::raw_string_ostream stream(html);
  llvm::printHTMLEscaped(printable(text.substr(0, longest)), stream);
  return llvm::join(llvm::split(html, '\\'), "\\\\") + (text.size() > longest ? "..." : "");
}

/// As `1×56×56×64 f32`, or `[b]×64 f32`.
std::string shortType(const Port &port) {
  std::vector<std::string> dims;
  for (auto [size, formula] : llvm::zip(port.type.shape, port.formulas))
    dims.push_back(size == Port::open ? join('[', formula, ']') : join(size));
  return join(llvm::join(dims, "×"), dims.empty() ? "" : " ", info(port.type.element).name);
}

const char *colourOf(const fb::Command &command, llvm::StringRef ops) {
  if (ops.contains("dot_general") || command.op_as_MatmulOp() || command.op_as_ConvolutionOp())
    return "#cfe2f3";
  return command.op_as_KernelOp() ? "#e2f0d9" : "#fff2cc";
}

class Drawing {
public:
  explicit Drawing(const Program &loaded) : loaded(loaded), program(loaded.flatbuffer()) {
    out << "digraph program {\nranksep=0.22; nodesep=0.3;\ngraph [fontname=Helvetica];\n"
           "node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11, "
           "color=\"#808080\", margin=\"0.12,0.05\"];\nedge [color=\"#606060\", arrowsize=0.6];\n";
    for (auto [index, input] : llvm::enumerate(loaded.inputs()))
      writers[{fb::Space::Input, index, 0}] = {
          node("#e7e6e6", input.label + " " + input.name, {shortType(input)})};
    draw(*program.body());
    for (auto [index, result] : llvm::enumerate(loaded.results()))
      connect(writers[result.inInput < 0 ? Place{fb::Space::Result, index, 0}
                                         : Place{fb::Space::Input, result.inInput, 0}],
              node("#e7e6e6", join("result", index, " ", result.name), {shortType(result)}));
    // Inside a cluster, an edge would pull its ends in.
    for (auto [from, to] : edges)
      out << 'n' << from << " -> n" << to << ";\n";
    out << "}\n";
  }

  std::string text() const { return out.str(); }

private:
  using Place = std::tuple<fb::Space, uint32_t, uint64_t>;
  using Nodes = std::set<int>;

  const fb::Tensor &tensor(uint32_t number) const { return *program.tensors()->Get(number); }
  Place placeOf(uint32_t number) const {
    return {tensor(number).space(), tensor(number).index(), tensor(number).offset()};
  }

  int node(const char *colour, const std::string &title, const std::vector<std::string> &lines,
           const std::string &footnote = "") {
    out << 'n' << count << " [fillcolor=\"" << colour << "\", label=<<b>" << escaped(title)
        << "</b>";
    for (const std::string &line : lines)
      out << "<br/>" << escaped(line);
    if (!footnote.empty())
      out << R"(<br/><font point-size="8" color="#505050">)" << escaped(footnote) << "</font>";
    out << ">];\n";
    return count++;
  }

  void connect(const Nodes &from, int to) {
    for (int each : from)
      edges.emplace(each, to);
  }

  void draw(const fb::Block &block) {
    for (const fb::Command *command : *block.commands()) {
      if (const fb::WhileOp *loop = command->op_as_WhileOp()) {
        cluster("while", [&] {
          cluster("condition", [&] { draw(*loop->condition()); });
          draw(*loop->body());
        });
      } else if (const fb::CaseOp *choice = command->op_as_CaseOp()) {
        drawCase(*command, *choice);
      } else if (const fb::CompositeOp *composite = command->op_as_CompositeOp()) {
        cluster(opsOf(*command), [&] { draw(*composite->body()); });
      } else {
        draw(*command);
      }
    }
  }

  /// Afterwards a tensor may come from any branch.
  void drawCase(const fb::Command &command, const fb::CaseOp &choice) {
    std::map<Place, Nodes> before = writers, after;
    cluster("case", [&] {
      connect(writers[placeOf(command.inputs()->Get(0))], node("#fff2cc", "choose", {}));
      for (auto [index, branch] : llvm::enumerate(*choice.branches())) {
        writers = before;
        cluster(join("branch ", index), [&] { draw(*branch); });
        for (const auto &[place, nodes] : writers)
          if (nodes != before[place])
            after[place].insert(nodes.begin(), nodes.end());
      }
    });
    after.merge(before);
    writers = after;
  }

  void cluster(const std::string &title, llvm::function_ref<void()> body) {
    out << "subgraph cluster" << count++ << " {\nlabel=\"" << title << "\"; style=rounded;\n";
    body();
    out << "}\n";
  }

  void draw(const fb::Command &command) {
    constexpr size_t opsInLine = 4;
    Nodes sources;
    uint64_t weightBytes = 0;
    for (uint32_t number : *command.inputs()) {
      if (tensor(number).space() == fb::Space::Weights)
        weightBytes += loaded.tensor(number).type.bytes();
      else
        sources.merge(Nodes(writers[placeOf(number)]));
    }
    std::string ops = opsOf(command);
    llvm::SmallVector<llvm::StringRef> names;
    llvm::SplitString(ops, names);
    std::vector<std::string> lines;
    for (llvm::ArrayRef rest(names); !rest.empty();
         rest = rest.drop_front(std::min(rest.size(), opsInLine)))
      lines.push_back(llvm::join(rest.take_front(opsInLine), ", "));
    for (uint32_t number : *command.outputs())
      lines.push_back("→ " + shortType(loaded.tensor(number)));
    std::string footnote = flatbuffers::GetString(command.location());
    if (weightBytes)
      footnote += join("  ", llvm::divideCeil(weightBytes, 1000), " kB of weights");
    int self = node(colourOf(command, ops), nameOf(command), lines, footnote);
    connect(sources, self);
    for (uint32_t number : *command.outputs())
      writers[placeOf(number)] = {self};
  }

  const Program &loaded;
  const fb::Program &program;
  std::ostringstream out;
  int count = 0;
  std::map<Place, Nodes> writers;
  std::set<std::pair<int, int>> edges;
};

Buffer render(std::string_view source, const std::string &format) {
  llvm::ErrorOr<std::string> dot = llvm::sys::findProgramByName("dot");
  require(bool(dot),
          "a picture needs Graphviz: sudo apt-get install graphviz; or write a .dot file");
  Descriptor in(memfd_create("graph", 0), "draw"), out(memfd_create("picture", 0), "draw");
  in.write(std::as_bytes(std::span(source)));
  if (llvm::sys::ExecuteAndWait(*dot, {"dot", "-T" + format, "-o" + out.path(), in.path()}) != 0)
    fail("Graphviz could not draw the program as `", format, "`");
  return Buffer::read(out.path());
}

} // namespace

void writeGraph(const Program &program, const std::filesystem::path &path) {
  std::string source = Drawing(program).text();
  std::string format = path.has_extension() ? path.extension().string().substr(1) : "svg";
  Buffer picture =
      format == "dot" ? Buffer::borrow(source.data(), source.size()) : render(source, format);
  writeFile(path, std::array{picture.span()});
}

} // namespace tenon::cli
