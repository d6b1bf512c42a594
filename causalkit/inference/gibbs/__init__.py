"""Estimates by sampling: forward from the priors, or by Markov chains when there is evidence.

With evidence, 32 chains run over the basic events and links that the evidence depends on. Each starts from a
world that logic found to fit the evidence, with all odds near even, and is cooled to the true odds. The first
fifth or so of each is dropped. An interval comes from the spread between the chains' halves, plus Wilson's
allowance for what so small a sample can miss.

A world x says which links and basic events are on. Its weight is π(x) = prior(x) × w(x), where w is the
probability of the findings, whose own links are summed out. Each move is a Metropolis-Hastings step for π.

- *Redraw* proposes one edge from its prior, and is accepted with w(x′) / w(x).
- *Shift* exchanges a source a that is on for a source b that is off. The guide g draws b among those that the
  links now on carry to a finding. Those links do not change, so the reverse move has the same candidates.
  It is accepted with w(x′) / w(x) × odds(b) / odds(a) × P(draw a | x′) / P(draw b | x).
- *Reprove* draws a proof A that holds in x, with probability r(A | x), and draws its edges anew from their
  priors. It then draws a proof B from the guide, with probability g(B), and forces its edges.
  It is accepted with w(x′) / w(x) × prior(B) r(B | x′) g(A) / (prior(A) r(A | x) g(B)).
- *Jump* is Reprove, where A proves a hub's present value and B its opposite, and both prove the findings
  beneath it.

For the last two, treat (A, B) as auxiliary variables: the reverse move releases B and forces A. The priors of
the edges drawn anew cancel against their proposal, which leaves those of the two proofs. Nothing requires a
proof to be complete or the guide to be accurate, only that each walk knows the probability of its own
decisions. A jump's guide is recomputed from what the walk has claimed so far; the reverse walk replays the
same claims, and so gets the same guide. Guides and rates adapt only between rounds, whose lengths grow, and
from all 32 chains together.
"""

from .sampling import estimate

__all__ = ["estimate"]
