"""What a site keeps of a finished run: the result, the chosen model, and its own page."""

from collections.abc import Callable
from datetime import date

from evenhand_client.site.alone import own_figures, trained_alone
from evenhand_client.site.answers import Answers
from evenhand_core.service.logs import log, shareable
from evenhand_core.training.halves import shipped
from evenhand_core.training.model import Model, model_file
from evenhand_core.training.questions.measuring import Deliver
from evenhand_core.training.result import RESULT, RunResult, SiteFigures

Page = Callable[[RunResult, SiteFigures], str]


def received_files(
    delivery: Deliver,
    answers: Answers,
    page: Page,
    *,
    site: str,
    run: str,
    epsilon_spent: float | None,
    compare_alone: bool,
) -> dict[str, bytes]:
    """Return the files of the site's own folder for this run."""
    result, files = RunResult.model_validate_json(delivery.result), {RESULT: delivery.result}
    if delivery.copies is None:
        return files
    model = Model(delivery.encoding, shipped(delivery.copies))
    files[model_file(model.id)] = model.serialised()
    try:
        held, auc = own_figures(answers.job, answers.encoded.reported.described(delivery.copies[None]))
        own = SiteFigures(
            site=site,
            run=run,
            received=date.today(),
            model=model.id,
            held=held,
            auc=auc,
            alone=trained_alone(answers.encoded, delivery.copies) if compare_alone else None,
            tried_alone=compare_alone,
            epsilon_spent=epsilon_spent,
        )
        return files | {
            "site.json": own.model_dump_json(indent=1).encode(),
            "site.html": page(result, own).encode(),
        }
    except Exception as error:
        if not answers.job.epsilon:
            raise
        # These figures are exact, so a private job must not learn even whether they could be worked out.
        log("could not make its page", cause=shareable(error))
        return files
