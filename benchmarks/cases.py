"""The inputs and operations of `benchmarks.operations`. It imports nothing, to keep the parent small."""

# Rows, columns, factors, the share of missing cells, and the number of levels if they are ordinal.
_USUAL = {
    "small": (300, 12, 3, 0.0, 0),
    "tall": (30_000, 40, 6, 0.0, 0),
    "wide": (80, 600, 4, 0.0, 0),
    "ordinal": (1000, 24, 4, 0.0, 5),
    "incomplete": (1500, 30, 4, 0.15, 0),
}
SHAPES = _USUAL | {
    f"{name}-x10": (rows, 10 * columns, *rest) if name == "wide" else (10 * rows, columns, *rest)
    for name, (rows, columns, *rest) in _USUAL.items()
}
REHEARSAL = (120, 8, 2)

PRIORS = ("normal", "mgp", "cusp", "nmig", "spike-slab", "ssvs", "ordered-diagonal")
ROTATIONS = ("oblimin", "geomin", "varimax", "promax", "bifactor", None)

# Statements over the names that `benchmarks.workload` provides.
PYTHON = {
    "fit": "FA(k).fit(X)",
    "fit-auto": "FA().fit(X)",
    **{f"fit-prior-{prior}": f"FA(k, prior={prior!r}).fit(X)" for prior in PRIORS},
    **{f"fit-rotation-{name}".lower(): f"FA(k, rotation={name!r}).fit(X)" for name in ROTATIONS},
    "fit-rotation-target": "FA(k, rotation=model).fit(X)",
    "fit-triangular": "FA(k, identification='triangular').fit(X)",
    "fit-nuts": "FA(k, method='nuts').fit(X)",
    "fit-advi": "FA(k, method='advi').fit(X)",
    "fit-ordinal": "FA(k, ordinal='all').fit(items)",
    "fit-censored": "FA(k, lower_limits=limits).fit(X)",
    "fit-covariates": "FA(k, covariates=['x1', 'x2']).fit(X)",
    "fit-weights": "FA(k).fit(X, sample_weight=design.weight)",
    "fit-survey": "FA(k, survey=bf.Survey(*design)).fit(X.join(design))",
    "fit-covariance": "FA(k).fit_covariance(covariance, len(X))",
    "fit-chunks": "FA(k).fit_chunks(chunks)",
    "fit-dask": "FA(k).fit(lazy)",
    "fit-sparse": "bf.SparseFactorAnalysis(k, random_state=0).fit(X)",
    "fit-ppca": "bf.ProbabilisticPCA(k, random_state=0).fit(X)",
    **{
        f"regress-{kind}": f"Regression(outcome_variance={kind!r}).fit(X, y)"
        for kind in ("cv", "average", "sampled", 0.5)
    },
    "regress-survey": "Regression(survey=bf.Survey(*design)).fit(X.join(design), y)",
    "classify": "bf.FactorClassifier(random_state=0).fit(X, y > 0)",
    "confirm": "CFA(model).fit(X)",
    "confirm-cross-loadings": "CFA(model, cross_loadings=0.1).fit(X)",
    "confirm-groups": "CFA(model, groups='psu', equal=['loadings']).fit(X.join(design))",
    "invariance": "bf.invariance(model, X.join(design), 'psu', random_state=0)",
    "parameters": "cfa.parameters()",
    "compare": "bf.compare({'exploratory': fa, 'confirmatory': cfa}, X)",
    "effects": "regression.effects(), regression.joint_effects()",
    "contrast": "regression.contrast(X[::2], X[1::2])",
    "align": "bf.align(draws)",
    "transform": "fa.transform(X)",
    "transform-draws": "fa.transform_draws(X[:100])",
    "inverse-transform": "fa.inverse_transform(scores)",
    "score": "fa.score_samples(X)",
    "sample": "fa.sample(len(X))",
    "covariance": "fa.get_covariance(), fa.get_precision()",
    "predict": "regression.predict(X)",
    "predict-interval": "regression.predict_interval(X)",
    "impute": "fa.impute(X)",
    "impute-multiple": "fa.impute(X, n_imputations=5)",
    "summary": "str(fa.summary())",
    "fit-indices": "fa.fit_indices()",
    "reliability": "fa.reliability()",
    "loo": "fa.loo(X)",
    "save": "fa.save(out / 'fit.nc')",
    "load": "bf.load('fa.nc')",
    "report": "fa.report(out / 'report.html', X)",
    "read-table": "bf.read_table('data.csv')",
}

# Arguments of the `bayesfa` command, timed from start to exit.
COMMANDS = {
    "cli-help": "--help",
    "cli-fit": "fit data.csv --exclude y --factors {k} --seed 0 --out {out}/fit",
    "cli-fit-auto": "fit data.csv --exclude y --seed 0 --out {out}/fit",
    "cli-fit-sparse": "fit data.csv --exclude y --factors {k} --model sparse --seed 0 --out {out}/fit",
    "cli-fit-ppca": "fit data.csv --exclude y --factors {k} --model ppca --seed 0 --out {out}/fit",
    "cli-regress": "regress data.csv --target y --seed 0 --out {out}/fit",
    "cli-fit-range": "fit data.csv --exclude y --factors 1:{k} --seed 0 --out {out}/fit",
    "cli-confirm": "confirm data.csv --model model.txt --seed 0 --out {out}/fit",
    "cli-transform": "transform fa.nc data.csv --out {out}/result.csv",
    "cli-predict": "predict regression.nc data.csv --out {out}/result.csv",
    "cli-impute": "impute fa.nc data.csv --out {out}/result.csv",
    "cli-report": "report fa.nc data.csv --out {out}/report.html",
}
