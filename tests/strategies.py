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

texts = st.lists(st.text(max_size=6) | st.sampled_from(_AWKWARD), max_size=25).map("".join)
