"""Inference from the times at which events began.

network           the diagram as nodes with onsets, joined by edges with `delays`
walks, history    the kernels: explain each observed onset backward, then simulate the rest forward
guide, resampling what steers them, and never changes the answer
streams           one stream of particles, or a scout that looks for what the streams miss
sampling          rounds of independent streams, and their intervals

A history is the outcome and the time of every fault, leak and link. Delays are continuous and above zero, so
each event that begins has one *winner*: the link, or the input of a gate, that decided its onset. Inputs that
arrive together count in their written order. Follow the winners back from every observed onset, and at a
k-of-n gate also from the k − 1 earlier inputs. This gives the history's *backbone*. Each history has exactly
one, so the probability of the evidence is a sum over backbones B:

    P(evidence) = Σ prior(B) × P(nothing else arrives too early, and the silent alarms stay silent | B)

Here prior(B) is the product of the densities of B's faults and leaks, and of strength × delay density for its
links. The sampler draws B backward and the rest forward, and weighs each particle by its probability over the
probability of drawing it.

1. From each onset in time order, walks go back along links until they meet a fixed event, a fault or a leak.
   A delay is drawn among those that fit the times known at both ends. The weight gains the link's strength
   times the probability of a delay that fits, or for a fault or leak, its prior times the share of the
   mission that fits.
   A row of delays that were drawn freely may seldom leave a gap that the last link can close. Then one of
   them all, the *pivot*, is drawn again to fit the others. Link j is the pivot with a probability π(j) that
   goes by its spread. If m(j) is the probability of a delay of j that fits the others, the weight gains
   1 / Σ (π(j) / m(j)), which is the density of the delays over that of drawing them by any pivot.
2. At each depth a few walks go on, and in the end one is kept. The weight is divided by the probability of
   each such decision.
3. The events on that walk get their times. The weight gains the survival 1 − p·F(Δ) of every other link
   between two fixed events.
4. At a gate, the k − 1 inputs that came earlier are drawn, and each is explained by a walk of its own. The
   weight is divided by the probability of that subset, and becomes 0 if a further input proves earlier.
5. `NOT x` is assumed to hold. The weight becomes 0 if `x` is later fixed or simulated to begin.
6. All other faults, leaks and links are drawn forward in time order. The weight gains the survival of each
   link into a fixed event or a silent alarm.

Every walk that has any probability can be drawn, and is paid for by its probability of being drawn. So for
any function f of a history, the mean of weight × f is P(evidence) × E[f | evidence]. Loops need no special
care: times fall strictly along a walk, so it never meets itself, and a loop cannot explain itself.

The rest only steers, and cancels from that mean:

- When an event is fixed, its weight is multiplied by a guess at what its other effects will cost. The same
  number is divided out when each effect is fixed or simulated.
- The forward step makes a fault or link less likely if it would set off silent alarms, and multiplies the
  weight by the ratio of the two probabilities.
- After each onset the particles are resampled by a priority. A copy takes its parent's weight over the
  expected number of copies, which keeps the mean whatever the priority is.
- Walks and priorities favour the winners that scouts and earlier rounds found, and the forward step
  favours the faults that kept an alarm silent in them. That is fixed before a round starts.
- A walk through a finding with no time is favoured, since that finding then needs no cause of its own. Every
  history gains this factor once.

Each round runs 16 independent streams, with up to half as many particles again as the last. A stream's total
weight is an unbiased estimate of P(evidence) times its size. The answer is the ratio of the sums over the
streams of the last few rounds, which is consistent, and its interval is the jackknife's over those streams,
widened for what a sample of that size can miss. The streams *agree* when their weights are even enough to
count as 16, and as a quarter of them all. If they count as fewer than four, the interval is 0 to 1.

The sum over backbones does not depend on the order of the onsets, so a scout may start at any. It raises each
prior to at least 0.01, though some scouts make leaks rarer or commoner than that, and some multiply every
fault's prior by up to 1e9. It then multiplies its weights by the true priors over those that it took, so it
too estimates P(answer, evidence) without bias. Scouts are not counted in the answer. They object when their
estimate is over four times what the interval, or the tolerance if that is more, allows.
"""
