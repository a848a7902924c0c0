import pytest

from piezowatch.views.search import find

LABELS = ["Span 12", "Span 1, kerb", "Span 1", "Culée d’amont", "Cœur de l'arche", "Straße – Süd", "Łuk", "橋脚 3"]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("span 1", ["Span 1", "Span 1, kerb", "Span 12"]),
        ("kerb SPAN", ["Span 1, kerb"]),
        ("culee d'amont", ["Culée d’amont"]),
        ("Cule\N{COMBINING ACUTE ACCENT}e", ["Culée d’amont"]),
        ("coeur de l’arche", ["Cœur de l'arche"]),
        ("strasse-sud", ["Straße – Süd"]),
        ("luk", ["Łuk"]),
        ("橋脚", ["橋脚 3"]),
        ("%", []),
    ],
)
def test_a_label_is_found_however_it_is_typed_and_the_closest_comes_first(query, found):
    assert find(query, LABELS, lambda label: [label]) == found
