from .graph import to_graphviz as to_graphviz
from .pictures import draw as draw
from .report import write_report as write_report
