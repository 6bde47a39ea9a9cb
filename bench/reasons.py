"""The time of the blend's reasons for 1,000 rows, beside CatBoost's SHAP values, on one thread.

Usage: python bench/reasons.py FOLDER [--tables NAME ...]

The folder is as for suite.py. Each time is that of a model's first call.
"""

import argparse
import time
import warnings
from pathlib import Path

import catboost
from threadpoolctl import threadpool_limits

import shoal
from timing import describe_machine
from untuned import MODELS, problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+")
    parser.set_defaults(seeds=[0])
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    describe_machine()
    for name, has_classes, (X, _, y, _) in problems(parser.parse_args()):
        ending, rows = (
            "Classifier" if has_classes else "Regressor",
            X.sample(1000, replace=True, random_state=0),
        )
        blend = getattr(shoal, f"Shoal{ending}")(n_threads=1).fit(X, y)
        texts = list(X.select_dtypes("category"))
        coded = [part.assign(**{c: part[c].cat.codes for c in texts}) for part in (X, rows)]
        peer = getattr(catboost, f"CatBoost{ending}")(cat_features=texts, **MODELS["catboost"][2])
        peer.fit(coded[0], y)
        start = time.process_time()
        blend.explain(rows)
        middle = time.process_time()
        pool = catboost.Pool(coded[1], cat_features=texts)
        peer.get_feature_importance(pool, type="ShapValues", thread_count=1)
        ours, theirs = middle - start, time.process_time() - middle
        print(
            f"{name:<18} shoal {ours:.2f} s, CatBoost {theirs:.2f} s: {theirs / ours:.1f}×",
            flush=True,
        )


if __name__ == "__main__":
    main()
