"""Default exports of scikit-learn, XGBoost and LightGBM give ONNX Runtime's results.

A test skips unless its packages can be imported: skl2onnx, or onnxmltools with xgboost or lightgbm.
"""

import numpy as np
import pytest

import tenon
from onnx_graphs import assert_same_values, noise, onnx_runtime

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]

X, UNSEEN = noise(300, 6), noise(500, 6, seed=1)
SCORE = X[:, 0] + X[:, 1] * X[:, 2] + 0.5 * noise(300)
TARGETS = {
    "binary": np.where(SCORE > 0, 7, 3),
    "named": np.array(["low", "mid", "high"])[np.digitize(SCORE, [-0.6, 0.6])],
    "real": SCORE,
}
CLASSIFIERS = """LogisticRegression() LinearSVC() SGDClassifier() RidgeClassifier() SVC()
    SVC(probability=True) NuSVC(kernel='poly') DecisionTreeClassifier() RandomForestClassifier(50)
    ExtraTreesClassifier(30) GradientBoostingClassifier() AdaBoostClassifier(n_estimators=5)
    BaggingClassifier(n_estimators=3) GaussianNB() BernoulliNB() MLPClassifier(max_iter=20)
    KNeighborsClassifier() LinearDiscriminantAnalysis() CalibratedClassifierCV(cv=2)"""
OTHERS = """Ridge() SVR() LinearSVR() RandomForestRegressor(20) GradientBoostingRegressor()
    KNeighborsRegressor() OneClassSVM() IsolationForest(n_estimators=3) KMeans(3) PCA(2)
    StandardScaler() MinMaxScaler() RobustScaler() Normalizer() Binarizer() SimpleImputer()
    KBinsDiscretizer(encode='onehot-dense') PolynomialFeatures() SelectKBest(k=2)"""


def compare(model, *feeds):
    session, peer = tenon.InferenceSession(model.SerializeToString()), onnx_runtime(model)
    assert list(map(str, session.get_outputs())) == list(map(str, peer.get_outputs()))
    for feed in feeds:
        assert_same_values(session.run(None, feed), peer.run(None, feed), 1e-4)


def estimator(call):
    from sklearn.utils import all_estimators

    np.random.seed(0)
    return eval(call, dict(all_estimators()))


@pytest.mark.parametrize(
    ("call", "target"),
    [(call, target) for call in CLASSIFIERS.split() for target in ("binary", "named")]
    + [(call, "real") for call in OTHERS.split()],
)
def test_scikit_learn(call, target):
    skl2onnx = pytest.importorskip("skl2onnx")
    fitted = estimator(call).fit(X, TARGETS[target])
    model = skl2onnx.to_onnx(fitted, X[:1], target_opset={"": 21, "ai.onnx.ml": 3})
    compare(model, {"X": UNSEEN}, {"X": UNSEEN[:1]})


@pytest.mark.parametrize(
    "encoder",
    [
        "OneHotEncoder(handle_unknown='ignore')",
        "OrdinalEncoder(handle_unknown='use_encoded_value', unknown_value=-1)",
        "Pipeline([('i', SimpleImputer(missing_values='', strategy='most_frequent')),"
        "('o', OneHotEncoder(handle_unknown='ignore'))])",
    ],
)
def test_a_pipeline_with_columns_of_strings(encoder):
    skl2onnx = pytest.importorskip("skl2onnx")
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType

    words = np.array(["ash", "oak", "", "elm"], object)[np.digitize(X[:, :2], [-1, 0, 1])]
    pipeline = estimator(
        f"Pipeline([('c', ColumnTransformer([('w', {encoder}, [0, 1]),"
        "('x', StandardScaler(), [2, 3, 4, 5])])), ('m', RandomForestClassifier(10))])"
    ).fit(np.hstack([words, X[:, 2:]]), TARGETS["named"])
    types = [("words", StringTensorType([None, 2])), ("x", FloatTensorType([None, 4]))]
    words[::7] = "unheard of"
    compare(
        skl2onnx.convert_sklearn(pipeline, initial_types=types), {"words": words, "x": X[:, 2:]}
    )


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosted_trees_with_missing_values(library, target):
    tools, package = pytest.importorskip("onnxmltools"), pytest.importorskip(library)
    from onnxmltools.convert.common.data_types import FloatTensorType

    x, unseen = (np.where(noise(*each.shape, seed=2) > 1, np.nan, each) for each in (X, UNSEEN))
    y, options = TARGETS[target], {}
    if library == "lightgbm":
        x[:, 0], unseen[:, 0] = (np.floor(np.abs(4 * each[:, 0] + 8)) for each in (x, unseen))
        options = {"categorical_feature": [0]}
    elif target != "real":
        y = np.unique(y, return_inverse=True)[1]
    name = {"xgboost": "XGB", "lightgbm": "LGBM"}[library]
    kind = getattr(package, name + ("Regressor" if target == "real" else "Classifier"))
    fitted = kind(n_jobs=1, min_data_per_group=5, verbose=-1).fit(x, y, **options)
    convert = getattr(tools, f"convert_{library}")
    model = convert(fitted, initial_types=[("X", FloatTensorType([None, 6]))])
    compare(model, {"X": unseen}, {"X": unseen[:1]})
