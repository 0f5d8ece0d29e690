"""The works that a methods paragraph can cite."""

# Keyed by the form in which the text cites them.
WORKS = {
    "Adler, 1981": (
        "Adler, S. L. (1981). Over-relaxation method for the Monte Carlo evaluation of the partition function for "
        "multiquadratic actions. Physical Review D, 23, 2901-2904."
    ),
    "Albert & Chib, 1993": (
        "Albert, J. H., & Chib, S. (1993). Bayesian analysis of binary and polychotomous response data. Journal of "
        "the American Statistical Association, 88, 669-679."
    ),
    "Bhattacharya & Dunson, 2011": (
        "Bhattacharya, A., & Dunson, D. B. (2011). Sparse Bayesian infinite factor models. Biometrika, 98, 291-306."
    ),
    "Binder, 1983": (
        "Binder, D. A. (1983). On the variances of asymptotically normal estimators from complex surveys. "
        "International Statistical Review, 51, 279-292."
    ),
    "Browne, 2001": (
        "Browne, M. W. (2001). An overview of analytic rotation in exploratory factor analysis. Multivariate "
        "Behavioral Research, 36, 111-150."
    ),
    "George & McCulloch, 1993": (
        "George, E. I., & McCulloch, R. E. (1993). Variable selection via Gibbs sampling. Journal of the American "
        "Statistical Association, 88, 881-889."
    ),
    "Green & Yang, 2009": (
        "Green, S. B., & Yang, Y. (2009). Reliability of summed item scores using structural equation modeling: An "
        "alternative to coefficient alpha. Psychometrika, 74, 155-167."
    ),
    "Hendrickson & White, 1964": (
        "Hendrickson, A. E., & White, P. O. (1964). Promax: A quick method for rotation to oblique simple "
        "structure. British Journal of Statistical Psychology, 17, 65-70."
    ),
    "Hahn et al., 2013": (
        "Hahn, P. R., Carvalho, C. M., & Mukherjee, S. (2013). Partial factor modeling: Predictor-dependent "
        "shrinkage for linear regression. Journal of the American Statistical Association, 108, 999-1008."
    ),
    "Hoff & Yu, 2019": (
        "Hoff, P., & Yu, C. (2019). Exact adaptive confidence intervals for linear regression coefficients. "
        "Electronic Journal of Statistics, 13, 94-119."
    ),
    "Hoffman & Gelman, 2014": (
        "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler: Adaptively setting path lengths in Hamiltonian "
        "Monte Carlo. Journal of Machine Learning Research, 15, 1593-1623."
    ),
    "Hu & Bentler, 1999": (
        "Hu, L., & Bentler, P. M. (1999). Cutoff criteria for fit indexes in covariance structure analysis: "
        "Conventional criteria versus new alternatives. Structural Equation Modeling, 6, 1-55."
    ),
    "Ishwaran & Rao, 2005": (
        "Ishwaran, H., & Rao, J. S. (2005). Spike and slab variable selection: Frequentist and Bayesian strategies. "
        "Annals of Statistics, 33, 730-773."
    ),
    "Jennrich & Bentler, 2011": (
        "Jennrich, R. I., & Bentler, P. M. (2011). Exploratory bi-factor analysis. Psychometrika, 76, 537-549."
    ),
    "Jennrich & Sampson, 1966": (
        "Jennrich, R. I., & Sampson, P. F. (1966). Rotation for simple loadings. Psychometrika, 31, 313-323."
    ),
    "Kaiser, 1958": (
        "Kaiser, H. F. (1958). The varimax criterion for analytic rotation in factor analysis. Psychometrika, 23, "
        "187-200."
    ),
    "Kucukelbir et al., 2017": (
        "Kucukelbir, A., Tran, D., Ranganath, R., Gelman, A., & Blei, D. M. (2017). Automatic differentiation "
        "variational inference. Journal of Machine Learning Research, 18(14), 1-45."
    ),
    "Legramanti et al., 2020": (
        "Legramanti, S., Durante, D., & Dunson, D. B. (2020). Bayesian cumulative shrinkage for infinite "
        "factorizations. Biometrika, 107, 745-752."
    ),
    "Lewandowski et al., 2009": (
        "Lewandowski, D., Kurowicka, D., & Joe, H. (2009). Generating random correlation matrices based on vines "
        "and extended onion method. Journal of Multivariate Analysis, 100, 1989-2001."
    ),
    "Liu & Wu, 1999": (
        "Liu, J. S., & Wu, Y. N. (1999). Parameter expansion for data augmentation. Journal of the American "
        "Statistical Association, 94, 1264-1274."
    ),
    "McDonald, 1999": "McDonald, R. P. (1999). Test theory: A unified treatment. Lawrence Erlbaum.",
    "Mitchell & Beauchamp, 1988": (
        "Mitchell, T. J., & Beauchamp, J. J. (1988). Bayesian variable selection in linear regression. Journal of "
        "the American Statistical Association, 83, 1023-1032."
    ),
    "Muthén & Asparouhov, 2012": (
        "Muthén, B., & Asparouhov, T. (2012). Bayesian structural equation modeling: A more flexible "
        "representation of substantive theory. Psychological Methods, 17, 313-335."
    ),
    "Neal, 2011": (
        "Neal, R. M. (2011). MCMC using Hamiltonian dynamics. In Handbook of Markov chain Monte Carlo "
        "(pp. 113-162). Chapman & Hall/CRC."
    ),
    "Palmer & Dunson, 2025": (
        "Palmer, G., & Dunson, D. B. (2025). Targeted empirical Bayes for more supervised joint factor analysis. "
        "arXiv:2505.11351."
    ),
    "Poworoznek et al., 2025": (
        "Poworoznek, E., Anceschi, N., Ferrari, F., & Dunson, D. (2025). Efficiently resolving rotational ambiguity "
        "in Bayesian matrix sampling with matching. Bayesian Analysis."
    ),
    "Rosseel, 2012": (
        "Rosseel, Y. (2012). lavaan: An R package for structural equation modeling. Journal of Statistical "
        "Software, 48(2), 1-36."
    ),
    "Savalei, 2021": (
        "Savalei, V. (2021). Improving fit indices in structural equation modeling with categorical data. "
        "Multivariate Behavioral Research, 56, 390-407."
    ),
    "Sörbom, 1989": "Sörbom, D. (1989). Model modification. Psychometrika, 54, 371-384.",
    "Tipping & Bishop, 1999": (
        "Tipping, M. E., & Bishop, C. M. (1999). Probabilistic principal component analysis. Journal of the Royal "
        "Statistical Society, Series B, 61, 611-622."
    ),
    "Vehtari et al., 2017": (
        "Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model evaluation using leave-one-out "
        "cross-validation and WAIC. Statistics and Computing, 27, 1413-1432."
    ),
    "Vehtari et al., 2021": (
        "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). Rank-normalization, folding, "
        "and localization: An improved R-hat for assessing convergence of MCMC. Bayesian Analysis, 16, 667-718."
    ),
    "Wu & Estabrook, 2016": (
        "Wu, H., & Estabrook, R. (2016). Identification of confirmatory factor analysis models of different "
        "levels of invariance for ordered categorical outcomes. Psychometrika, 81, 1014-1045."
    ),
}


def references(text: str) -> list[str]:
    """Return the works that a text cites, in alphabetical order."""
    return sorted(work for citation, work in WORKS.items() if citation in text)
