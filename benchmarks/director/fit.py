"""Fits the director's wording weights: `python -m benchmarks.director.fit`, with scikit-learn."""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression

from greenroom.director import wording

_LEAST_WEIGHT = 0.1
_FEWEST_SENTENCES = 2


def sentences() -> list[tuple[list[str], set[str]]]:
    """Each one's labels and features."""
    found = []
    for path in sorted(Path(__file__).with_name("sentences").glob("*.txt")):
        for row in path.read_text(encoding="utf-8").splitlines()[1:]:
            labels, text = row.split(" | ", 1)
            plain = re.sub(r'[\[\]"]', "", text)
            found.append((labels.split(), wording.features(plain, spoken=text.startswith('"'))))
    return found


def fit() -> dict[str, dict[str, float]]:
    labels, features = zip(*sentences(), strict=True)
    counts = Counter(feature for own in features for feature in own)
    vectoriser = DictVectorizer()
    rows = vectoriser.fit_transform(
        {feature: 1 for feature in own if counts[feature] >= _FEWEST_SENTENCES} for own in features
    )
    weights = defaultdict(dict)
    for kind in wording.KINDS:
        model = LogisticRegression(max_iter=500).fit(rows, [kind in own for own in labels])
        for feature, weight in zip(vectoriser.feature_names_, model.coef_[0], strict=True):
            weight += model.intercept_[0] if feature == wording.ALWAYS else 0
            if abs(weight) >= _LEAST_WEIGHT:
                weights[feature][kind] = round(float(weight), 2)
    return weights


if __name__ == "__main__":
    text = json.dumps(fit(), ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    path = Path(wording.__file__).with_name("prompts") / "wording.json"
    path.write_text(text.replace("},", "},\n") + "\n", encoding="utf-8")
