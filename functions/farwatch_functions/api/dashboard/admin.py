"""The operator's pages. Like the operator's routes, they show nothing that is inside a workspace."""

from msgspec.structs import asdict

from farwatch.fields.durations import format_duration
from farwatch.fields.problems import FieldProblem, InvalidFields
from farwatch.mail.settings import mail_settings
from farwatch.self_monitoring.pipeline_status import findings, survey
from farwatch.workspaces import accounts, billing, forms, plan_changes
from farwatch.workspaces.errors import Clash, NotFound
from farwatch.workspaces.people import find_person
from farwatch.workspaces.plans import DEFAULT_PLAN, PLANS, Plan, plan_name
from farwatch.workspaces.record import list_tenants, live_workspace, trial_end_ms
from farwatch_functions.api.dashboard.changes import pressed
from farwatch_functions.api.inputs import ByEmail, NewWorkspace, StripeSettings
from farwatch_functions.api.pages import Form, Look, done, page, render
from farwatch_functions.api.paging import PageQuery, paginate
from farwatch_functions.api.people import create_for_owner
from farwatch_functions.api.reply import Reply, etag_of
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import OPERATOR

_WORKSPACES = "/admin/workspaces"
_PLANS = "/admin/plans"
_LIMITS = {
    "monitors": Look(placeholder="No limit", hint="Paused ones do not count."),
    "min_interval": Look("Shortest interval", "Such as 60s or 5m.", "No limit"),
    "locations": Look("Locations per monitor", placeholder="No limit"),
    "members": Look(placeholder="No limit"),
    "retention_days": Look("Days of history", placeholder="No limit"),
}


class NewPlan(forms.Limits):
    name: forms.PlanName


@page("GET", "/admin", OPERATOR)
def pipeline_page(request: Request) -> Reply:
    seen = survey(request.backend)
    return render(request, "admin/pipeline.html", live=etag_of(seen), seen=seen, findings=findings(seen))


@page("GET", _WORKSPACES, OPERATOR)
@page("POST", _WORKSPACES, OPERATOR)
def workspaces_page(request: Request, query: PageQuery) -> Reply:
    form, made = Form(NewWorkspace, looks={"owner": Look("Owner's email", kind="email")}), None
    if request.method == "POST":
        with form.posted(request):
            workspace, invitation = create_for_owner(request, form.parsed())
            made = {"workspace": workspace, "invitation": invitation}
            form.filled({})
    now_ms = request.backend.clock.now_ms()
    found = paginate(
        list_tenants(request.backend, query.after),
        query,
        lambda each: each.id,
        lambda each: (each, plan_name(each, now_ms), trial_end_ms(each, now_ms)),
    )
    return render(
        request, "admin/workspaces.html", status=form.status, form=form, made=made, found=found, query=query
    )


@page("GET", _WORKSPACES + "/{workspace}", OPERATOR)
@page("POST", _WORKSPACES + "/{workspace}", OPERATOR)
def assign_plan_page(request: Request, workspace: str) -> Reply:
    found = live_workspace(request.backend, workspace).value
    looks = {
        "plan": Look(choices=list(_plans(request))),
        "trial": Look(
            "As a trial for",
            "Such as 14d, after which it returns to its present plan. Leave it empty for no trial.",
        ),
    }
    form = Form(forms.PlanAssignment, looks=looks).filled({"plan": found.plan or DEFAULT_PLAN})
    if request.method == "POST":
        with form.posted(request):
            plan_changes.assign_plan(request.backend, request.actor, workspace, form.parsed())
            return done(_WORKSPACES, f"The plan of {found.name} is changed.")
    return render(request, "admin/assign.html", status=form.status, form=form, workspace=found)


@page("GET", _PLANS, OPERATOR)
@page("POST", _PLANS, OPERATOR)
def plans_page(request: Request) -> Reply:
    plans = _plans(request)
    form = Form(NewPlan, first=["name", *forms.Limits.model_fields], looks=_LIMITS)
    if request.method == "POST":
        with form.posted(request):
            if (new := form.parsed()).name in plans:
                raise Clash(f"there is already a plan {new.name!r}")
            plan_changes.define_plan(request.backend, request.actor, new.name, new)
            return done(_PLANS, "The plan is created.")
    return render(request, "admin/plans.html", status=form.status, form=form, plans=plans.values())


@page("GET", _PLANS + "/{plan}", OPERATOR)
@page("POST", _PLANS + "/{plan}", OPERATOR)
def plan_limits_page(request: Request, plan: str) -> Reply:
    if not (found := _plans(request).get(plan)):
        raise NotFound("there is no such plan")
    limits = asdict(found) | {"min_interval": found.min_interval_s and format_duration(found.min_interval_s)}
    form = Form(forms.Limits, looks=_LIMITS).filled(
        {name: it for name, it in limits.items() if it is not None}
    )
    if request.method == "POST":
        with form.posted(request):
            plan_changes.define_plan(request.backend, request.actor, plan, form.parsed())
            return done(_PLANS, "The plan is saved.")
    return render(
        request, "admin/plan.html", status=form.status, form=form, plan=plan, removable=plan != DEFAULT_PLAN
    )


@page("POST", _PLANS + "/{plan}/remove", OPERATOR)
def remove_plan_page(request: Request, plan: str) -> Reply:
    return pressed(
        _PLANS, lambda: plan_changes.remove_plan(request.backend, request.actor, plan), "The plan is removed."
    )


@page("GET", "/admin/people", OPERATOR)
@page("POST", "/admin/people", OPERATOR)
def people_page(request: Request) -> Reply:
    form, person, issued = Form(ByEmail), None, None
    if request.method == "POST":
        with form.posted(request):
            if not (stored := find_person(request.backend, form.parsed().email)):
                raise InvalidFields([FieldProblem(("email",), "no account has this address")])
            link = accounts.reset_link(request.backend, request.actor, form.parsed().email)
            person, issued = stored.value, link.url(mail_settings().public_url)
            form.filled({})
    return render(request, "admin/people.html", status=form.status, form=form, whose=person, issued=issued)


@page("GET", "/admin/billing", OPERATOR)
@page("POST", "/admin/billing", OPERATOR)
def billing_page(request: Request) -> Reply:
    form = Form(StripeSettings, looks={"signing_secret": Look(placeholder="whsec_…", kind="password")})
    if request.method == "POST":
        with form.posted(request):
            billing.set_signing_secret(
                request.backend, request.actor, form.parsed().signing_secret.get_secret_value()
            )
            return done("/admin/billing", "The signing secret is saved.")
    return render(
        request,
        "admin/billing.html",
        status=form.status,
        form=form,
        enabled=billing.SIGNING_SECRET.get(request.backend) is not None,
        public_url=mail_settings().public_url,
    )


@page("POST", "/admin/billing/off", OPERATOR)
def billing_off_page(request: Request) -> Reply:
    return pressed(
        "/admin/billing",
        lambda: billing.set_signing_secret(request.backend, request.actor, None),
        "The Stripe webhook is off.",
    )


def _plans(request: Request) -> dict[str, Plan]:
    """With the default one, which applies before it is defined."""
    return {DEFAULT_PLAN: Plan(DEFAULT_PLAN)} | {plan.name: plan for plan in PLANS.values(request.backend)}
