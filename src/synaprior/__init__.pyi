from . import plot as plot
from .circuit.compiler import Circuit as Circuit
from .circuit.compiler import compile_circuit as compile_circuit
from .circuit.settling import settle as settle
from .circuit.simulation import simulate as simulate
from .circuit.synapses import paper_weights as paper_weights
from .circuit.synapses import synapses as synapses
from .errors import ComputationError as ComputationError
from .errors import InputError as InputError
from .errors import NotSettledError as NotSettledError
from .errors import SynapriorError as SynapriorError
from .errors import SynapriorWarning as SynapriorWarning
from .gaussian.exact import exact as exact
from .gaussian.network import GaussianNetwork as GaussianNetwork
from .gaussian.network import Node as Node
from .io.archives import load as load
from .io.archives import save as save
from .io.equations import parse_equations as parse_equations
from .io.models import read_model as read_model
from .observer.events import learn_observer_from_events as learn_observer_from_events
from .observer.learning import learn_continuous_observer as learn_continuous_observer
from .observer.learning import learn_observer as learn_observer
from .observer.system import Observer as Observer
from .sdcc.estimators import SDCCClassifier as SDCCClassifier
from .sdcc.estimators import SDCCRegressor as SDCCRegressor

__version__: str
