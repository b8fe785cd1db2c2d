"""What truncation kept, told from a row with and without its limit."""

from vlm_inspector.encoding import IGNORE, Stretch, merged, shared_length

MOST_TRIED = 200


def kept_stretches(
    whole: list[int], whole_labels: list[int], cut: list[int], cut_labels: list[int]
) -> list[Stretch] | None:
    """None unless `cut` is `whole` with tokens left out. Of several ways, it takes long stretches with like labels."""
    latest, at = [0] * len(cut), len(whole)  # for each kept token, the last place that leaves room for the rest
    for index in reversed(range(len(cut))):
        at -= 1
        while at >= 0 and whole[at] != cut[index]:
            at -= 1
        if at < 0:
            return None
        latest[index] = at
    kept: list[Stretch] = []
    done = low = 0
    while done < len(cut):
        rest, token = cut[done:], cut[done]
        starts = [
            at for at in range(low, latest[done] + 1) if whole[at] == token and (at == low or whole[at - 1] != token)
        ]
        size, _, start = max(
            (
                shared_length(whole[at : at + len(rest)], rest),
                (whole_labels[at] == IGNORE) == (cut_labels[done] == IGNORE),
                -at,
            )
            for at in (*starts[:MOST_TRIED], latest[done])
        )
        kept.append((-start, low := size - start))
        done += size
    return merged(kept)
