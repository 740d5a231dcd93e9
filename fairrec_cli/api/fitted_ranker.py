"""FORWARD"""

from .rerank import fitted_ranker as fitted_ranker
