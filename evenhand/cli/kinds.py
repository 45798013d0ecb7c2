"""What the operator's commands do differently for each kind of job."""

from collections.abc import Mapping
from pathlib import Path

from evenhand.training.jobfile import JobFile
from evenhand_core.documents import read_toml
from evenhand_core.planning.job import PlanJob
from evenhand_proto.v1.operator_pb2 import Job


def read_job(path: Path) -> Job:
    fields = read_toml(path)
    if fields.get("kind") == "plan" or "allocation" in fields:
        return Job(plan=PlanJob.checked(fields, str(path)).to_message())
    return Job(train=JobFile.checked(fields, str(path)).resolve().to_message())


def save_and_show(job_id: str, files: Mapping[str, bytes], out: Path, as_json: bool) -> None:
    if job_id.startswith("plan"):
        from evenhand.cli.plan import show_plan
        from evenhand.planning import GrantPlan

        plan = GrantPlan.from_files(files)
        plan.save(out)
        show_plan(plan, out, as_json)
    elif job_id.startswith("audit"):
        from evenhand.cli.summary import show_audit
        from evenhand_core.files import write_folder
        from evenhand_core.training.audit import Audit
        from evenhand_core.training.result import RESULT

        write_folder(out, files)
        show_audit(Audit.model_validate_json(files[RESULT]), as_json)
    else:
        from evenhand.cli.summary import show_run
        from evenhand.training.run import Run

        show_run(Run.from_files(files).save(out), as_json)
