"""The ranking papers' real market: a classifier's guesses at the labels of Delicious's documents."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..ranking.relevance import Matrix
from ..ranking.scores import Sample, Scores, ids_at
from ..runtime import progress
from ..runtime.arrays import Floats
from ..runtime.errors import FairrecError, import_extra
from ..runtime.pool import Pool
from .datasets.delicious import NAME, Documents
from .published import documents_summary

_MARKET_SHARE = 0.1
_COMPONENTS = 200
_INVERSE_RIDGE = 100
_MOST_ITERATIONS = 1000


def delicious_scores(documents: Documents, sample: Sample, pool: Pool) -> Scores:
    """Make the market as the papers' code does.

    A seeded tenth of the documents are the users, and the labels found both in it and in the rest are the items.
    Solvers see the probabilities of a classifier that was fitted on the rest. Outcomes are measured on the true labels.
    """
    import_extra("sklearn", "papers", "Ranking Delicious")
    from sklearn.model_selection import train_test_split

    everyone = np.arange(len(documents.labels))
    parts = train_test_split(everyone, test_size=_MARKET_SHARE, random_state=sample.seed % 2**32)
    training, market = map(np.sort, parts)
    known, unknown = documents.labels[training], documents.labels[market]
    usable = np.flatnonzero(known.any(axis=0) & ~known.all(axis=0) & unknown.any(axis=0))
    if not len(usable):
        raise FairrecError("No label tells some of these documents from others. Prepare the original Delicious.")
    observed = label_probabilities(documents.words[training], known[:, usable], documents.words[market], pool)
    user_ids, item_ids = ids_at(documents.document_ids, market), ids_at(documents.label_names, usable)
    users, items = sample.pick_users(user_ids), sample.pick_items(observed.sum(axis=0))
    summary, cells = documents_summary(documents), np.ix_(users, items)
    return Scores(
        name=NAME,
        fingerprint=summary.fingerprint,
        data=summary.data,
        values=Matrix.whole(observed[cells]),
        user_ids=ids_at(user_ids, users),
        item_ids=ids_at(item_ids, items),
        is_relevance=True,
        truth=Matrix.whole(unknown[:, usable][cells].astype(np.float64)),
    )


def label_probabilities(
    words: NDArray[np.bool_], labels: NDArray[np.bool_], new_words: NDArray[np.bool_], pool: Pool
) -> Floats:
    """Return new documents × labels, from a logistic regression per label on standardised principal components."""
    from sklearn.decomposition import PCA
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from threadpoolctl import threadpool_limits

    # The pool shares out the labels, so the linear algebra gets no threads of its own.
    with threadpool_limits(1), progress.stage("Fitting the classifier", labels.shape[1]):
        reduce = make_pipeline(PCA(min(_COMPONENTS, *words.shape), svd_solver="covariance_eigh"), StandardScaler())
        # Single precision halves the time, and is far finer than the tolerance at which the regressions stop.
        features = reduce.fit_transform(words.astype(np.float64)).astype(np.float32)
        new_features = reduce.transform(new_words.astype(np.float64))
        probabilities = np.empty((len(new_words), labels.shape[1]))
        for label, column in pool.map(_predict_label, (features, labels, new_features), range(labels.shape[1])):
            probabilities[:, label] = column
            progress.advance(steps=1)
    return probabilities


def _predict_label(data: tuple[NDArray[Any], NDArray[np.bool_], Floats], label: int) -> Any:
    from sklearn.linear_model import LogisticRegression

    features, labels, new_features = data
    classifier = LogisticRegression(C=_INVERSE_RIDGE, max_iter=_MOST_ITERATIONS).fit(features, labels[:, label])
    return classifier.predict_proba(new_features)[:, 1]
