"""PCA scores of shapes as a scikit-learn transformer, which does not need scikit-learn."""

from typing import Any, Self, Unpack

import numpy as np

from SRDSLib.core.case import Case
from SRDSLib.core.errors import Option, SRDSError
from SRDSLib.core.settings import PARAMETERS, SettingKeywords, Settings
from SRDSLib.core.surface import Array, Surface
from SRDSLib.model.model import Model
from SRDSLib.parallel.runner import Runner
from SRDSLib.workflows.cases import Inputs, sources_in_order
from SRDSLib.workflows.evaluate import cohort_scores, scores
from SRDSLib.workflows.pipeline import Pipeline, train_model


class ShapeTransformer:
    """Turns segmentations or meshes into PCA scores, for `Pipeline` and `cross_val_score`.

    The template, the alignment and the modes are learned in `fit`, so held-out cases shape none of
    them. `X` is anything that `srds.fit` takes, and rows keep its order. A case that fails raises
    `SRDSError`.

    Args:
        modes: How many modes to keep. By default, all.
        settings: Fields of `Settings`.

    Attributes:
        model_: The `Model` that `fit` learned.
    """

    model_: Model

    def __init__(self, modes: int | None = None, **settings: Unpack[SettingKeywords]) -> None:
        self.modes = modes
        vars(self).update({name: getattr(Settings, name) for name in PARAMETERS})
        self.set_params(**settings)

    def fit(self, X: Inputs, y: object = None) -> Self:
        """Learn the model."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Inputs, y: object = None) -> Array:
        """Learn the model, and give its own cases' scores (cases, modes) in mm."""
        if self.modes is not None and (
            not isinstance(self.modes, int | np.integer) or self.modes < 1
        ):
            raise SRDSError(Option("modes"), f" cannot be {self.modes}. Use a whole number from 1.")
        settings = Settings.of({name: getattr(self, name) for name in PARAMETERS})
        cohort = Pipeline(Runner()).correspond(sources_in_order(X, settings), settings)
        model = train_model(cohort)
        found = cohort_scores(model, cohort)
        if found.shape[1] < (self.modes or 1):
            raise SRDSError(
                f"These {len(found)} cases have {found.shape[1]} modes. Give more cases, or lower ",
                Option("modes"),
                ".",
            )
        self.model_ = model
        return found[:, : self.modes]

    def transform(self, X: Inputs) -> Array:
        """Scores (cases, modes): how far each case lies along each mode, in root mean square mm."""
        return scores(self._model(), X)[:, : self.modes]

    def inverse_transform(self, X: Any) -> list[Surface | Case]:
        """For scores (cases, modes), each shape in the cohort's mean pose, in LPS mm.

        A shape is a `Surface`, or a `Case` if it has several layers.
        """
        model = self._model()
        shapes: list[Surface | Case] = []
        for number, row in enumerate(np.atleast_2d(np.asarray(X, float))):
            layers = model.pca.surfaces(row / np.resize(model.pca.deviations, len(row)))
            case = Case(f"shape_{number}", dict(zip(model.layer_names, layers, strict=True)))
            shapes.append(case if len(layers) > 1 else layers[0])
        return shapes

    def get_feature_names_out(self, input_features: object = None) -> Array:
        count = self.modes or len(self._model().pca.modes)
        return np.array([f"mode_{number}" for number in range(1, count + 1)], object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("modes", *PARAMETERS)}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise TypeError(f"ShapeTransformer has no parameter {min(unknown)!r}.")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        changed = {
            k: v for k, v in self.get_params().items() if v is not getattr(Settings, k, None)
        }
        return f"ShapeTransformer({', '.join(f'{k}={v!r}' for k, v in changed.items())})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags  # its only caller

        inputs = InputTags(one_d_array=True, two_d_array=False, string=True)
        return Tags(None, TargetTags(False), TransformerTags([]), input_tags=inputs)

    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            raise SRDSError("This ShapeTransformer has not been fitted. Call `fit` first.")
        return self.model_
