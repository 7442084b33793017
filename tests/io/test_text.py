from hypothesis import example, given, settings
from hypothesis import strategies as st

from warpmix.io.text import read_text

WESTERN = "ab1;,. \néµ°€–Åß"


def test_valid_utf8_wins_and_anything_else_is_of_windows(tmp_path):
    @settings(derandomize=True, deadline=None, max_examples=60)
    @given(st.text(WESTERN + "−⁻¹λ試", max_size=40), st.text(WESTERN, max_size=40))
    @example("x,y,température\n−1,2,3\n", "charset=latin-1 €")
    def check(wide, western):
        cases = [(wide, encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")]
        for text, encoding in [*cases, (f"{western} é ", "cp1252")]:
            (tmp_path / "a.csv").write_bytes(text.encode(encoding))
            assert read_text(tmp_path / "a.csv") == text

    check()
