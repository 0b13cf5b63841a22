from hypothesis import strategies as st

_AWKWARD = [
    " ",
    "  ",
    "\r\n",
    "\u00a0",
    "\u200b",
    "\u2028",
    "\x1c",
    "\ud83d",
    "e\u0301",
    "İ",
    "北京",
]
_AWKWARD += ["👩‍👩‍👧", "can't", "U.S.", "(", "Bo", "1,000", "@@PADDING@@", "@@UNKNOWN@@", "[SEP]"]
_AWKWARD += [
    "\ufb03",
    "\u00ad",
    "a-\nb",
    "\n\n",
    "-$4,2",
    "\u0e01\u0e47",
    "\U0001f1f3\U0001f1f4",
    "a@b.c",
]

texts = st.lists(st.text(max_size=6) | st.sampled_from(_AWKWARD), max_size=25).map("".join)
