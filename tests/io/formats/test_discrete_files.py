"""Discrete networks in files, against pgmpy, pyAgrum and sums written out."""

import gzip
import itertools
import warnings

import numpy as np
import pytest
from helpers import FARM, SHARED, needs_shared
from scipy import stats

import synaprior as sp

BIF = """// Written with every liberty that the format allows.
network "a garden" { property author = http://example.org/5"; }
variable rain { type discrete [ 2 ] { None, "a lot" }; property position = (1, 2); }
variable "the hose" { /* } */ type discrete[3] { 01 NA <5 }; }
variable harm { type discrete [ 2 ] { property damage, (0-1] }; }
probability ( rain ) { table 0.25 .75 ; }
probability ( "the hose" "rain" ) { table 0.1 0.5  0.2 0.5  0.7 0; }
probability ( harm | the hose, rain ) {
  (<5, a lot) 1e-1, 0.9;
  default 0.5, 0.5;
  (01, None) 1, 0;
}
"""
NET = """net { node_size = (80 40); HR_Desc = "50% {"; }
discrete node a { label = "A; or so"; states = ("<5%" "two words"); } % a comment
node b { states = ("" "" ""); subtype = interval; state_values = (0 1 2 infinity); }
potential (a) { data = (0.25 0.75); }
potential (b | a)
{
  data = ((0.1 0.2 0.7)   % a=<5%
          (0.5 0.5 0));
}
"""
XDSL = """<?xml version="1.0"?><smile version="1.0" id="n"><nodes>
<cpt id="a"><state id="x"/><state id="y"/><state id="z"/>
<probabilities>0.2 0.3 0.5</probabilities></cpt>
<deterministic id="b"><state id="on"/><state id="off"/><parents>a</parents>
<resultingstates>off on off</resultingstates></deterministic>
<noisymax id="c"><state id="bad"/><state id="mild"/><state id="none"/><parents>a b</parents>
<strengths>1 2 0 0 1</strengths>
<parameters>0.6 0.3 0.1 0.1 0.4 0.5 0 0 1 0.2 0.2 0.6 0 0 1 0.01 0.04 0.95</parameters></noisymax>
</nodes></smile>"""
MIXED = """net { }
continuous node y { }
node size { states = ("small" "large"); }
node wet { states = ("no" "yes"); }
continuous node x { }
potential (size) { data = (7 3); }
potential (wet) { data = (1 1); }
potential (x) { data = normal(1, 9); }
potential (y | size x wet) { data = ((normal(10 + 2*x, 4) normal(7, 1))
    (normal ( -1.5E1 + -0.5 * x , 2.25 ) normal(3 - x, 16))); }
"""
NOISY = """network n { }
variable a { type discrete [ 3 ] { 0, 1, 2 }; }
variable b { type discrete [ 2 ] { 0, 1 }; property function any; }
variable c { type discrete [ 3 ] { none, mild, bad }; }
probability ( a ) { table 0.2, 0.3, 0.5; }
probability ( b ) { table 0.5, 0.5; }
probability ( c | a, b ) {
  property function max;
  (0, 0) 0.8, 0.2, 0; (1, 0) 0.4, 0.6, 0; (2.0, 0) 0.08, 0.12, 0.8; (0, 1) 0.4, 0.3, 0.3;
}
"""
XMLBIF = """<?xml version="1.0"?>
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> <!ATTLIST BIF VERSION CDATA #REQUIRED> ]>
<BIF VERSION="0.3"><NETWORK><NAME>n</NAME>
<VARIABLE><NAME>a</NAME><OUTCOME>yes</OUTCOME><OUTCOME>'(-inf-5]'</OUTCOME></VARIABLE>
<VARIABLE TYPE="nature"><NAME>b</NAME><OUTCOME> 1 </OUTCOME><OUTCOME>2</OUTCOME></VARIABLE>
<DEFINITION><FOR>b</FOR><GIVEN>a</GIVEN><TABLE>0.1 0.9
0.6 0.4</TABLE></DEFINITION>
<DEFINITION><FOR>a</FOR><TABLE>0.2 0.8</TABLE></DEFINITION>
</NETWORK></BIF>"""


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "model").write_text(text, encoding="utf-8")
        return sp.read_model(tmp_path / "model")

    return read_text


def random_network(seed=0):
    rng, nodes = np.random.default_rng(seed), {}
    for i, size in enumerate([2, 3, 4, 2, 3]):
        parents = [f"v{p}" for p in rng.permutation(i)[:3]]
        shape = [len(nodes[p].states) for p in parents]
        table = rng.dirichlet(np.full(size, 0.2), shape)
        nodes[f"v{i}"] = sp.DiscreteNode([f"s{k}" for k in rng.permutation(size)], table, parents)
    return sp.DiscreteNetwork.from_nodes(nodes)


def cells(model):
    """Every probability, under a key that no ordering changes."""
    nodes, found = model.to_nodes(), {}
    for name, node in nodes.items():
        family = [*node.parents, name]
        labels = itertools.product(*(nodes[member].states for member in family))
        for states, value in zip(labels, node.table.flat, strict=True):
            found[name, *sorted(zip(family, states, strict=True))] = value
    return found


def assert_same_as_pgmpy(model, theirs):
    for (name, *states), value in cells(model).items():
        cpd = theirs.get_cpds(name)
        at = tuple(cpd.state_names[v].index(dict(states)[v]) for v in cpd.variables)
        assert abs(value - cpd.values[at]) < 1e-6


def test_bif_with_every_liberty(read):
    model = read(BIF)
    assert model.names == ("rain", "the hose", "harm")
    assert model.states == (("None", "a lot"), ("01", "NA", "<5"), ("property damage", "(0-1]"))
    assert model.tables[1].tolist() == [[0.1, 0.2, 0.7], [0.5, 0.5, 0]]
    assert model.tables[2][..., 0].tolist() == [[1, 0.5], [0.5, 0.5], [0.5, 0.1]]


def test_hugin(read):
    model = read(NET)
    assert model.states == (("<5%", "two words"), ("0 - 1", "1 - 2", "2 - infinity"))
    assert model.tables[1].tolist() == [[0.1, 0.2, 0.7], [0.5, 0.5, 0]]


def test_hugins_rows_are_weights(read):
    model = read(NET.replace("0.25 0.75", "10 90").replace("0.5 0.5 0", "1 1 2"))
    assert model.tables[0].tolist() == [0.1, 0.9]
    assert model.tables[1].tolist() == [[0.1, 0.2, 0.7], [0.25, 0.25, 0.5]]


def test_hugins_continuous_nodes_take_a_variance(read):
    found = sp.exact(read(MIXED), {"x": 2, "y": 5}).probabilities["size"]
    weights = stats.norm([[14, 7], [-16, 1]], [[2, 1], [1.5, 4]]).pdf(5).sum(axis=1) * [7, 3]
    assert found.iloc[0].tolist() == pytest.approx(weights / weights.sum())
    text = "continuous node x {}\ncontinuous node y {}\npotential (x) { data = normal(1, 9); }"
    nodes = read(text + "potential (y | x) { data = ( normal(2 - x, 0) ); }").to_nodes()
    assert nodes == {"x": sp.Node({}, 1, 9), "y": sp.Node({"x": -1}, 2, 0)}


def test_a_noisy_max_in_bif_against_its_definition(read):
    leak, from_b = [0.8, 0.2, 0], [[1, 0, 0], [0.5, 0.2, 0.3]]
    from_a, expected = [[1, 0, 0], [0.5, 0.5, 0], [0.1, 0.1, 0.8]], np.zeros((3, 2, 3))
    for a, b, i, j, k in np.ndindex(3, 2, 3, 3, 3):
        expected[a, b, max(i, j, k)] += from_a[a][i] * from_b[b][j] * leak[k]
    np.testing.assert_allclose(read(NOISY).tables[2], expected, atol=1e-15)


@pytest.mark.parametrize(
    "states",
    [("(0, 18]", "(18, 65.5]"), ("[-inf,0)", "[0,1e+03]"), ("a\u00a0lot", "(-0.1, 2)")],
)
def test_unquoted_bif_states_stay_whole(read, states):
    low, high = states
    model = read(
        f"variable a {{ type discrete [ 2 ] {{ {low}, {high} }}; }}\n"
        "variable b { type discrete [ 1 ] { on }; }\n"
        "variable c { type discrete [ 2 ] { no\u00a0risk risk }; }\n"
        "probability ( a ) { table 0.2, 0.8; }\nprobability ( b ) { table 1; }\n"
        f"probability ( c | a, b ) {{ ( {high}, on ) 0.6, 0.4; ( {low}, on ) 0.9, 0.1; }}"
    )
    assert (model.states[0], model.states[2]) == (states, ("no\u00a0risk", "risk"))
    assert model.tables[2][:, 0, 0].tolist() == [0.9, 0.6]


def test_a_no_break_space_splits_no_genie_id(read):
    model = read(XDSL.replace('"a"', '"a\u00a0a"').replace("<parents>a", "<parents>a\u00a0a"))
    assert model.to_nodes()["c"].parents == ("a\u00a0a", "b")


def test_xmlbif(read):
    model = read(XMLBIF)
    assert model.states == (("yes", "'(-inf-5]'"), ("1", "2"))
    assert model.tables[1].tolist() == [[0.1, 0.9], [0.6, 0.4]]


def test_genie_gates_against_their_definition(read):
    model = read(XDSL)
    assert model.tables[1].tolist() == [[0, 1], [1, 0], [0, 1]]
    from_a = [[0, 0, 1], [0.6, 0.3, 0.1], [0.1, 0.4, 0.5]]
    from_b, leak = [[0.2, 0.2, 0.6], [0, 0, 1]], [0.01, 0.04, 0.95]
    expected = np.zeros((3, 2, 3))
    for a, b, i, j, k in np.ndindex(3, 2, 3, 3, 3):
        expected[a, b, min(i, j, k)] += from_a[a][i] * from_b[b][j] * leak[k]
    np.testing.assert_allclose(model.tables[2], expected, atol=1e-15)


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (BIF, "1e-1", "0.2", "line 9: node 'harm', given the hose=<5, rain=a lot: .* sum to 1.1"),
        (BIF, "0.25 .75", "-0.25 1.25", "line 6: node 'rain': state 'None' .* -0.25"),
        (BIF, "0.25 .75", "0 0", "line 6: node 'rain': .* sum to 0"),
        (BIF, "0.25 .75", "0,25 0,75", "line 6: .* 4 probabilities.* decimal comma"),
        (BIF, "(01, None)", "(01, Nome)", "line 11: .*'Nome'.*did you mean 'None'"),
        (BIF, "(01, None)", "(<5, a lot)", "line 11: .*line 9 gives these"),
        (BIF, "default 0.5, 0.5;", "", r"line 8: .*no probabilities for \(01, a lot\)"),
        (BIF, "0.9;", "0.9", "line 9: .*'default' is not a number"),
        (BIF, "hose, rain", "hose, rein", "line 8: node 'rein'.*did you mean 'rain'"),
        (BIF, "harm | the hose,", "harm, the hose |", "line 8: .*several nodes"),
        (BIF, "discrete[3]", "discrete[4]", "line 4: .*should list 4 states"),
        (BIF, "01 NA", "01 01", "line 4: .*distinct"),
        (BIF, "variable harm", "variable rain", "line 5: .*also declared on line 3"),
        (BIF, "probability ( rain ) { table 0.25 .75 ; }", "", "line 3: node 'rain' has no table"),
        (BIF, "1, 0;\n}", "1, 0", "line 8: .*never closed"),
        (BIF, "( rain ) { table", "( rain | harm ) { default", "cycle"),
        (NET, "0.5 0.5 0", "5 -4 0", "line 7: node 'b', given a=two words: .* probability"),
        (NET, "discrete node", "continuous node", "line 4: node 'a': '0.25 0.75' cannot be read"),
        (MIXED, "(size)", "(size | x)", "'size' is discrete, .* continuous parent 'x'"),
        (MIXED, "2*x", "x*x", r"node 'y': 'x\*x' cannot stand"),
        (MIXED, "2*x, 4", "2*x, -4", "variance -4 is negative"),
        (MIXED, "normal(7, 1)", "", "has 3 normal distributions; give 4"),
        (MIXED, "potential (x) { data = normal(1, 9); }", "", "'x' has no potential"),
        (BIF, "(0-1]", "yes, a lot", "line 5: .*holds a comma"),
        (NOISY, "function max", "function min", "line 7: .*function 'min'"),
        (NOISY, "(0, 1) 0.4, 0.3, 0.3;", "", "noisy-max lacks a row"),
        (NOISY, "0.4, 0.3, 0.3", "1, 0, 0", "does less than the leak"),
        (XDSL, "</nodes>", "</nodes><dynamic/>", "a dynamic GeNIe network"),
        (XMLBIF, '"nature"><NAME>b', '"decision"><NAME>b', "'b' is a decision node"),
        (XMLBIF, "<GIVEN>a", "<GIVEN>aa", "parent 'aa' is not defined"),
        (XMLBIF, "<FOR>b", "<FOR>a", "'a' appears twice"),
        (XMLBIF, "0.2 0.8", "0.2", "node 'a': there are 1 probabilities"),
        (XMLBIF, "0.3", "0.2", "XMLBIF 0.2"),
        (XMLBIF, "<OUTCOME>2", "<OUTCOME>1", "(?<=model: )node 'b' has two states '1'"),
        (XMLBIF, "<NAME>b", "<NAME>a", "(?<=model: )node 'a' is also declared above"),
        (XMLBIF, "0.6 0.4", "0.6 0.6", "(?<=model: )node 'b', given a=.* sum to 1.2"),
        (NET, "(b | a)", "(a) { data = (1 1); } potential (b | a)", "5: .*second table"),
        (NET, "node a", "node a { states = (x); } node a", "line 2: .*also declared on line 2"),
        (NET, "node b", "decision b", "line 3: 'decision b' cannot be read"),
        (NET, "data = (0.25 0.75)", "model_data = (Uniform(0, 1))", "line 4: node 'a' has no data"),
        (XDSL, "0.2 0.3 0.5", "0.2 0.3", "node 'a': there are 2 probabilities"),
        (XDSL, "off on off", "off onn off", "node 'b': state 'onn'.*'on'"),
        (XDSL, "1 2 0 0 1", "1 1 0 0 1", "node 'c': the strengths of 'a'"),
        (XDSL, "0.04 0.95", "0.04 0.5", "node 'c': set 6"),
        (XDSL, "0.6 0 0 1", "0.6 0 1 0", "node 'c': the last parameters of 'b'"),
        (XDSL, "deterministic", "decision", r"cannot be read: b \(decision\)"),
    ],
    ids=lambda value: value[:12],
)
def test_a_fault_is_named_with_its_place(read, text, old, new, message):
    with pytest.raises(sp.InputError, match=f"model: .*{message}"):
        read(text.replace(old, new))


def test_a_huge_table_is_refused_before_it_is_built(read):
    names = [f"v{i}" for i in range(40)]
    text = "".join(f"variable {name} {{ type discrete [2] {{ a, b }}; }}\n" for name in names)
    with pytest.raises(sp.InputError, match="passes the limit"):
        read(text + f"probability ( {' '.join(names)} ) {{ default 1, 0; }}")


def test_rounded_rows_are_scaled_and_empty_rows_warn_once(read):
    assert read(NET.replace("0.1 0.2 0.7", "0.33 0.33 0.33")).tables[1][0] == pytest.approx(1 / 3)
    with pytest.warns(sp.SynapriorWarning, match="harm .* uniform") as caught:
        model = read(BIF.replace("1e-1, 0.9", "NaN, NA").replace("1, 0;", "0, 0;"))
    assert len(caught) == 1
    assert (model.tables[2] == 0.5).all()


@pytest.mark.parametrize("ending", [".bif", ".bif.gz"])
def test_bif_comes_back_exactly(tmp_path, ending):
    odd = ['say "a"', "a\\", "a,b", "a|b", "//", "/*", "x;}", " é ", "", "property", "a\nb", "(1)"]
    nodes = {odd[0]: sp.DiscreteNode(odd, np.full(12, 1 / 12))}
    for parent, name in itertools.pairwise(odd):
        nodes[name] = sp.DiscreteNode(odd, np.eye(12), [parent])
    for model in (random_network(), sp.DiscreteNetwork.from_nodes(nodes)):
        sp.write_model(model, tmp_path / f"m{ending}")
        again = sp.read_model(tmp_path / f"m{ending}")
        assert (again.names, again.states) == (model.names, model.states)
        assert cells(again) == cells(model)


def test_an_ending_must_suit_the_model(tmp_path):
    with pytest.raises(sp.InputError, match=r"GaussianNetwork is not written as \.bif; use \.json"):
        sp.write_model(FARM, tmp_path / "m.bif")
    for name in ("m.json", "m.txt", "m.net", "m.xdsl", "m"):
        with pytest.raises(sp.InputError, match=r"use \.bif$"):
            sp.write_model(random_network(), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_exchange_with_pgmpy(tmp_path, read):
    files = pytest.importorskip("pgmpy.readwrite")
    model = random_network()
    sp.write_model(model, tmp_path / "m.bif")
    theirs = files.BIFReader(str(tmp_path / "m.bif")).get_model()
    assert_same_as_pgmpy(model, theirs)
    assert cells(sp.read_model(theirs)) == cells(model)
    assert cells(read(str(files.BIFWriter(theirs)))) == cells(model)
    assert cells(read(str(files.NETWriter(theirs)))) == pytest.approx(cells(model), abs=1e-3)
    assert cells(read(str(files.XMLBIFWriter(theirs)))) == pytest.approx(cells(model))
    files.XDSLWriter(theirs).write(str(tmp_path / "m.xdsl"))
    assert cells(sp.read_model(tmp_path / "m.xdsl")) == pytest.approx(cells(model))


def test_a_table_with_parents_is_in_pgmpys_order(read):
    files = pytest.importorskip("pgmpy.readwrite")
    text = "network n {\n}\n"
    text += "".join(f"variable {v} {{\ntype discrete [ 2 ] {{ x, y }};\n}}\n" for v in "abc")
    text += "".join(f"probability ( {v} ) {{\ntable 0.5, 0.5;\n}}\n" for v in "ab")
    text += "probability ( c | a, b ) {\ntable 0.1, 0.2, 0.3, 0.4, 0.9, 0.8, 0.7, 0.6;\n}\n"
    assert_same_as_pgmpy(read(text), files.BIFReader(string=text).get_model())


def test_a_pgmpy_cpd_may_order_a_parents_states_its_own_way():
    pytest.importorskip("pgmpy")
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    theirs, states = DiscreteBayesianNetwork([("a", "b")]), {"a": ["y", "x"], "b": [0, 1]}
    theirs.add_cpds(TabularCPD("a", 2, [[0.3], [0.7]], state_names={"a": ["x", "y"]}))
    with pytest.raises(sp.InputError, match="'b' has no TabularCPD"):
        sp.read_model(theirs)
    theirs.add_cpds(TabularCPD("b", 2, [[0.1, 0.8], [0.9, 0.2]], ["a"], [2], state_names=states))
    assert sp.read_model(theirs).tables[1].tolist() == [[0.8, 0.2], [0.1, 0.9]]


@pytest.mark.parametrize("ending", [".bif", ".net", ".xdsl", ".bifxml"])
def test_exchange_with_pyagrum(tmp_path, ending):
    gum = pytest.importorskip("pyagrum")
    model = random_network()
    sp.write_model(model, tmp_path / "ours.bif")
    theirs = gum.loadBN(str(tmp_path / "ours.bif"))
    for (name, *states), value in cells(model).items():
        assert theirs.cpt(name)[dict(states)] == pytest.approx(value, abs=1e-6)
    gum.saveBN(theirs, str(tmp_path / f"m{ending}"))
    assert cells(sp.read_model(tmp_path / f"m{ending}")) == pytest.approx(cells(model), abs=1e-5)


def test_genies_last_parent_changes_fastest(read):
    start, end = XDSL.index("<noisymax"), XDSL.index("</nodes>")
    node = """<cpt id="c"><state id="x"/><state id="y"/><parents>a b</parents>
    <probabilities>0.1 0.9 0.2 0.8 0.3 0.7 0.4 0.6 0.5 0.5 0.6 0.4</probabilities></cpt>"""
    model = read(XDSL[:start] + node + XDSL[end:])
    assert model.tables[2][..., 0].tolist() == [[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]]


def test_the_row_order_of_a_later_pyagrum_is_not_guessed(read):
    mark = '<extensions><genie app="aGrUM 9.0.1"/></extensions></smile>'
    with pytest.raises(sp.InputError, match=r"aGrUM 9.0.1 wrote this file.*\.bif"):
        read(XDSL.replace("</smile>", mark))


def test_samples_follow_the_tables(read):
    model = read(BIF)
    shares = model.sample(40_000, rng=0).value_counts(normalize=True)
    joint = np.einsum("r,rh,hrx->rhx", *model.tables)
    seen = [shares.get(key, 0) for key in itertools.product(*model.states)]
    assert seen == pytest.approx(joint.ravel(), abs=0.01)
    assert (np.array(seen) == 0).tolist() == (joint.ravel() == 0).tolist()


@needs_shared
@pytest.mark.parametrize("name", ["alarm", "sachs"])
def test_published_bif_files_are_read_as_pgmpy_reads_them(name):
    files = pytest.importorskip("pgmpy.readwrite")
    path = SHARED / f"networks/bif/{name}.bif.gz"
    theirs = files.BIFReader(string=gzip.decompress(path.read_bytes()).decode()).get_model()
    model = sp.read_model(path)
    assert set(model.names) == set(theirs.nodes())
    assert_same_as_pgmpy(model, theirs)


@needs_shared
@pytest.mark.slow
def test_every_published_fit_loads_and_only_the_incomplete_ones_warn():
    warned = []
    for path in sorted(SHARED.glob("networks/discrete/*.rda")):
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert isinstance(sp.read_model(path), sp.DiscreteNetwork)
        warned += [path.stem] * len(caught)
    assert warned == ["agropastoral2", "income", "intensification", "student1"]
