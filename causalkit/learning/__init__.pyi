from .fitting import Fitted as Fitted
from .fitting import fit as fit
from .simulation import simulate as simulate
