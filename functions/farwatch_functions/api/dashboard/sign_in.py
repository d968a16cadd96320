"""Signing in, and the pages of one-time links. Opening one uses nothing up: mail scanners open them."""

from farwatch.workspaces import accounts, forms, invitations
from farwatch.workspaces.links import dead_link
from farwatch.workspaces.people import find_person
from farwatch.workspaces.sessions import SignedIn
from farwatch_functions.api.authentication import session_cookie
from farwatch_functions.api.inputs import ByEmail
from farwatch_functions.api.pages import Form, Look, done, form_page, local_path, render
from farwatch_functions.api.pages.replies import SIGN_IN
from farwatch_functions.api.people import mail_reset_link
from farwatch_functions.api.reply import Reply
from farwatch_functions.api.request import Request
from farwatch_functions.api.routing import PUBLIC

ACCOUNT = "/settings/account"
NEW_PASSWORD = Look(
    "New password", f"At least {forms.MIN_PASSWORD_CHARACTERS} characters.", autocomplete="new-password"
)
OWN_PASSWORD = Look(hint="", autocomplete="current-password")

_EMAIL = Look(autocomplete="username")
_NAME = Look("Your name", autocomplete="name")


def _enter(request: Request, signed_in: SignedIn, message: str = "") -> Reply:
    home = "/" if signed_in.session.value.workspace else ACCOUNT
    wanted = local_path(request.query.get("next", [None])[-1], home)
    return done(wanted, message, cookies=[session_cookie(request, signed_in.secret)])


@form_page(SIGN_IN, PUBLIC)
def sign_in_page(request: Request) -> Reply:
    form = Form(forms.SignIn, looks={"email": _EMAIL, "password": OWN_PASSWORD})
    if request.method == "POST":
        with form.posted(request):
            return _enter(request, accounts.sign_in(request.backend, form.parsed(), request.address))
    is_set_up = accounts.is_set_up(request.backend)
    return render(request, "sign_in/sign_in.html", form=form, is_set_up=is_set_up)


@form_page("/forgot-password", PUBLIC)
def forgot_password_page(request: Request) -> Reply:
    from farwatch.mail.settings import mail_configured

    form = Form(ByEmail, looks={"email": _EMAIL})
    if request.method == "POST":
        with form.posted(request):
            mail_reset_link(request, form.parsed().email)
            return done(SIGN_IN, "If that address has an account, a reset link is on its way.")
    return render(request, "sign_in/forgot.html", form=form, mail=mail_configured())


@form_page("/setup/{secret}", PUBLIC)
def setup_page(request: Request, secret: str) -> Reply:
    if accounts.is_set_up(request.backend):
        raise dead_link()
    looks = {"name": _NAME, "email": _EMAIL, "password": NEW_PASSWORD}
    form = Form(forms.SetUp, first=list(looks), skip=["secret"], looks=looks)
    if request.method == "POST":
        with form.posted(request):
            signed_in = accounts.set_up(request.backend, form.parsed(secret=secret), request.address)
            return _enter(request, signed_in, "Farwatch is set up.")
    return render(request, "sign_in/setup.html", form=form)


@form_page("/join/{secret}", PUBLIC)
def join_page(request: Request, secret: str) -> Reply:
    stored, roster = invitations.open_invitation(request.backend, secret)
    invitation, workspace = stored.value, roster.workspace.value.name
    known = find_person(request.backend, invitation.email) is not None
    looks = {"password": OWN_PASSWORD} if known else {"name": _NAME, "password": NEW_PASSWORD}
    form = Form(forms.Join, first=list(looks), skip=forms.Join.model_fields.keys() - looks, looks=looks)
    if request.method == "POST":
        with form.posted(request):
            signed_in = invitations.accept(request.backend, form.parsed(secret=secret), request.address)
            return _enter(request, signed_in, f"You have joined {workspace}.")
    return render(
        request, "sign_in/join.html", form=form, invitation=invitation, workspace=workspace, known=known
    )


@form_page("/reset/{secret}", PUBLIC)
def reset_page(request: Request, secret: str) -> Reply:
    form = Form(forms.Reset, skip=["secret"], looks={"password": NEW_PASSWORD})
    if request.method == "POST":
        with form.posted(request):
            signed_in = accounts.reset_password(request.backend, form.parsed(secret=secret), request.address)
            return _enter(request, signed_in, "Your password is changed.")
    return render(request, "sign_in/reset.html", form=form)
