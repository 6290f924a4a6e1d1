"""The log of the total weight of all tag sequences, in a form that training can differentiate.

No shape or branch depends on a tensor's values, so a CUDA graph can replay it. `by_tree` and `by_words` take
`emissions` (words, posts, tags) that include the start scores, and return the log weight of the sequences
that end in each tag (posts, tags).
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import threshold

FORBIDDEN = -1e4  # Finite, since -inf has no gradient.
NEGLIGIBLE = -40.0  # Even float64 cannot tell 1 + exp(-40) from 1.
MAX_TREE_WORK_A_WORD_ON_CPU = 2**15
MAX_TREE_ELEMENTS = 2**26


def suits_tree(emissions: Tensor) -> bool:
    """The tree does `tags` times the arithmetic of a loop over words, to save nearly all its operations."""
    words, posts, tags = emissions.shape
    work_a_word = posts * tags**3
    if emissions.is_cpu and work_a_word > MAX_TREE_WORK_A_WORD_ON_CPU:
        return False
    return words * work_a_word <= MAX_TREE_ELEMENTS


def by_tree(emissions: Tensor, mask: Tensor, moves: Tensor) -> Tensor:
    """Give each word a matrix of scores, and multiply neighbours in log space until one matrix is left."""
    tags = len(moves)
    emissions = emissions.permute(2, 0, 1).contiguous()  # (tags, words, posts)
    first = emissions[None, :, :1].expand(tags, -1, -1, -1)  # The first word ignores the previous tag.
    later = moves[:, :, None, None] + emissions[:, 1:]
    stay = torch.full_like(moves, FORBIDDEN).masked_fill(torch.eye(tags, device=moves.device).bool(), 0)
    later = later.where(mask[1:], stay[:, :, None, None])  # Padding changes nothing.
    steps = torch.cat([first, later], dim=2)  # (previous, next, words, posts)

    while (count := steps.shape[2]) > 1:
        paired, odd = steps.split([count - count % 2, count % 2], dim=2)
        left, right = paired.unflatten(2, (-1, 2)).unbind(3)  # Each (previous, next, pairs, posts).
        through = left[:, :, None] + right  # (previous, middle, next, pairs, posts)
        steps = torch.cat([_log_sum(through), odd], dim=2)
    return steps[0, :, 0].T


def _log_sum(scores: Tensor) -> Tensor:
    """`scores.logsumexp(1)`, but a CPU's exp is many times slower on the forbidden moves, which underflow."""
    top = scores.detach().amax(1)
    behind = threshold(scores - top[:, None], NEGLIGIBLE, NEGLIGIBLE)  # A clamp with a cheaper gradient.
    return behind.exp().sum(1).log() + top


def by_words(emissions: Tensor, mask: Tensor, moves: Tensor, continues: Tensor, beginning: Tensor) -> Tensor:
    """One matrix product a word, so that only (words, posts, tags) is kept for the gradient.

    The product rounds away tags far behind the leader. That is harmless on the way into O and B-, which the
    leader itself can reach, as long as the moves into one tag lie within 354 of one another (43 on devices
    that may lack float64). An I- tag may depend on such a tag, so its two predecessors are summed as logs.
    """
    dtype, precise = (
        emissions.dtype,
        torch.float64 if emissions.is_cpu or emissions.is_cuda else torch.float32,
    )
    emissions, moves = emissions.to(precise), moves.to(precise)
    top_moves = moves.detach().amax(0)  # (next,)
    floor = math.log(torch.finfo(precise).tiny) / 2
    move_weights = (moves - top_moves).clamp(min=floor).exp()  # (previous, next)
    from_beginning, from_itself = moves.gather(0, beginning[None]), moves.diagonal()

    first, *later = emissions.unbind()
    totals = [first]  # Each (posts, tags).
    for emission in later:
        previous = totals[-1]
        leader = previous.detach().amax(1, keepdim=True)
        opening = ((previous - leader).exp() @ move_weights).log() + (leader + top_moves)
        continuing = (previous.index_select(1, beginning) + from_beginning).logaddexp(previous + from_itself)
        totals.append(continuing.where(continues, opening) + emission)
    return at_last_word(torch.stack(totals), mask).to(dtype)


def at_last_word(values: Tensor, mask: Tensor) -> Tensor:
    """From (words, posts, n) to (posts, n). An empty post gets its first place."""
    last = (mask.sum(0) - 1).clamp(min=0)  # (posts,)
    return values.gather(0, last[None, :, None].expand(1, -1, values.shape[2]))[0]
