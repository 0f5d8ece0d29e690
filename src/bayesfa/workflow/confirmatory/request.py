"""What is asked of a confirmatory fit, and how its model reads a table's columns."""

from dataclasses import dataclass, replace

from bayesfa.data.roles import Roles, assign_roles
from bayesfa.data.schema import Schema
from bayesfa.model.confirmatory.builder import Conventions, Layout, list_parameters
from bayesfa.model.confirmatory.checks import check_formulas
from bayesfa.model.confirmatory.priors import Shrinkage
from bayesfa.model.confirmatory.spec import ConfirmatorySpec
from bayesfa.model.confirmatory.syntax import model_text, parse_model
from bayesfa.samplers.method import Schedule


@dataclass(frozen=True)
class ConfirmatoryRequest:
    """An estimator's parameters, checked. A `text` of None is one factor on every column that has no other role.

    `differences` is the prior of a difference between two groups. `adjusted` are the covariates of every variable.
    """

    text: str | None
    conventions: Conventions
    cross_loadings: Shrinkage | None
    differences: Shrinkage | None
    schedule: Schedule
    seed: int
    n_jobs: int | None = None
    progress: bool | str = False
    adjusted: tuple[str, ...] = ()

    def read_columns(self, roles: Roles, columns: list[str]) -> tuple["ConfirmatoryRequest", Roles]:
        """Check the model against a table's columns, and return the roles that it gives them."""
        assigned = assign_roles(roles, columns)
        text = self.text
        if text is None:
            name = next(
                name for size in range(len(columns) + 1) if (name := "F1" + "_" * size) not in columns
            )
            text = model_text({name: [columns[position] for position in assigned.variables]})
        formulas = parse_model(text)
        check_formulas(formulas, columns)
        list_parameters(
            formulas, Layout(formulas.items), self.conventions
        )  # to refuse too many before any work
        adjusted = tuple(columns[position] for position in assigned.covariates)
        roles = replace(roles, variables=formulas.items, covariates=[*adjusted, *formulas.covariates])
        return replace(self, text=text, adjusted=adjusted), roles

    def specify(self, schema: Schema) -> ConfirmatorySpec:
        """Return the model of the data that `read_columns` led to."""
        assert self.text is not None
        n_groups = 1 if schema.grouping is None else len(schema.grouping.labels)
        covariates = {coding.name: coding.terms for coding in schema.covariate_codings}
        levels = {name: len(labels) for name, labels in schema.ordinal.items()}
        differences = self.differences
        if differences is not None and n_groups > 2:  # each group then differs from a common value
            differences = differences._replace(scale=differences.scale / 2**0.5)
        layout = Layout(schema.variables, covariates, self.adjusted, levels, n_groups)
        return ConfirmatorySpec(self.text, self.conventions, layout, self.cross_loadings, differences)
