"""The page's layout. It reads the state that `app.py` publishes, and calls the controller's functions."""

from __future__ import annotations

from typing import Any

from trame.ui.vuetify3 import VAppLayout
from trame.widgets import client, html
from trame.widgets import vuetify3 as v

from ..ui.panel import ROWS, Button, Choice, Control, PathField, Slider, Toggle
from .document import FILE_NAMES

STYLE = """
html { overflow: hidden !important; }
.v-btn { text-transform: none; letter-spacing: normal; }
.v-btn-toggle .v-btn { flex: 1 1 auto; min-width: 0; padding: 0 8px; }
.segment-name { flex: 1; min-width: 0; color: inherit; outline: none; background: none; border: none; }
"""
WARN_BEFORE_LEAVING = "!unsaved || window.confirm('Your work is not saved. Open something else all the same?')"


def build_page(server: Any, layout_manager: Any) -> None:
    """The bar of file buttons, the panel at the left, and the four views."""
    with VAppLayout(server, theme="dark") as layout:
        client.Style(STYLE)
        with v.VAppBar(density="compact", flat=True):
            v.VAppBarTitle("NUIBSSegment")
            v.VChip("Recovered unsaved work", v_if="recovered", color="amber", classes="mr-4")
            _files(server.controller)
        _series_dialog(server.controller)
        with v.VNavigationDrawer(permanent=True, width=340), html.Div(classes="d-flex flex-column ga-2 pa-3"):
            with v.VAlert(v_for="warning in scan_warnings", color="amber", variant="tonal", density="compact"):
                html.Div("{{ warning }}", classes="scan-warning text-body-2", style="overflow-wrap: anywhere")
            _segments(server.controller)
            v.VDivider()
            for row in ROWS:
                names = [control.name for control in row]
                with html.Div(classes="d-flex ga-2 align-center", v_if=f"{names}.some(n => visible.includes(n))"):
                    for control in row:
                        _control(control, server.controller)
            v.VProgressLinear(indeterminate=True, active=("busy",), color="primary")
            html.Div("{{ summary }}", id="summary", classes="text-body-2")
            html.Div("{{ message }}", id="message", role="status", classes="text-body-2 text-amber")
            v.VDivider()
            _contrast(server.controller)
            html.Div("Not a certified medical device.", classes="text-caption text-disabled")
        with v.VMain(), html.Div(classes="d-flex", style="height: calc(100vh - 48px)"):
            layout_manager.initialize_layout_grid(layout)


def _files(controller: Any) -> None:
    receive = controller.trigger_name(controller.receive)
    for kind, label, attribute in (
        ("file", "Open file", "multiple"),
        ("folder", "Open DICOM folder", "webkitdirectory"),
    ):
        html.Input(
            id=f"open-{kind}",
            type="file",
            raw_attrs=[attribute, "hidden"],
            change=f"window.load_files_by_chunks($event.target.files, {{trigger_name: '{receive}'}})"
            ".then(() => $event.target.value = '')",
            __events=["change"],
        )
        v.VBtn(label, click=f"({WARN_BEFORE_LEAVING}) && window.document.getElementById('open-{kind}').click()")
    save = controller.trigger_name(controller.save)
    for kind, name in FILE_NAMES.items():
        download = f"content => content && utils.download('{name}', content, 'application/octet-stream')"
        v.VBtn(f"Save {kind}", click=f"trigger('{save}', ['{kind}']).then({download})")


def _series_dialog(controller: Any) -> None:
    with (
        v.VDialog(model_value=("series_choices.length > 0",), persistent=True, scrollable=True, max_width=640),
        v.VCard(title="Choose a series", subtitle="These files hold several scans."),
    ):
        with v.VCardText(classes="pa-0"), v.VList():
            click = controller.choose_series, "[index]"
            v.VListItem("{{ index + 1 }}. {{ choice }}", v_for="(choice, index) in series_choices", click=click)
        with v.VCardActions():
            v.VBtn("Keep the present scan", click=(controller.cancel_opening, "[]"))


def _segments(controller: Any) -> None:
    with (
        v.VList(density="compact", max_height=170, classes="pa-0"),
        v.VListItem(
            v_for="segment in segments",
            key="segment.id",
            active=("segment.id === selected",),
            click=(controller.select, "[segment.id]"),
        ),
        html.Div(classes="d-flex ga-3 align-center"),
    ):
        v.VIcon("mdi-square", color=("segment.colour",))
        html.Input(
            classes="segment-name",
            value=("segment.name",),
            change=(controller.rename, "[segment.id, $event.target.value]"),
            raw_attrs=['aria-label="Segment name"', "@keydown.stop"],
        )
    with html.Div(classes="d-flex ga-1"):
        for action, label, possible in (
            (controller.add_segment, "Add", "true"),
            (controller.remove_segment, "Remove", "segments.length"),
            (controller.undo, "Undo", "can_undo"),
            (controller.redo, "Redo", "can_redo"),
        ):
            click = action, "[]"
            v.VBtn(label, click=click, disabled=(f"!{possible}",), size="small", variant="text", classes="flex-grow-1")


def _control(control: Control, controller: Any) -> None:
    name = control.name
    common = {"v_if": f"visible.includes('{name}')", "disabled": (f"!enabled.includes('{name}')",)}
    bound = common | {
        "model_value": (f"values.{name}",),
        "update_modelValue": (controller.change, f"['{name}', $event]"),
    }
    tip = {"raw_attrs": [f'v-bind:title.attr="`{control.tip}`"']}
    if isinstance(control, Button):
        colour = "primary" if name == "apply" else None
        click = controller.press, f"['{name}']"
        v.VBtn(control.label, click=click, color=colour, variant="tonal", style="flex: 1", **common, **tip)
    elif isinstance(control, Toggle):
        v.VCheckboxBtn(label=control.label, density="compact", **bound, **tip)
    elif isinstance(control, Slider):
        label = (f"`{control.label} ${{values.{name}}}{control.unit}`",)
        v.VSlider(label=label, min=control.least, max=control.most, step=control.step, hide_details=True, **bound)
    elif isinstance(control, PathField):
        v.VTextField(
            label=control.label,
            placeholder="A path on this computer",
            model_value=(f"values.{name}",),
            change=(controller.change, f"['{name}', $event.target.value]"),
            density="compact",
            hide_details=True,
            raw_attrs=["@keydown.stop", *tip["raw_attrs"]],
            __events=["change"],
            **common,
        )
    elif isinstance(control, Choice):
        if control.label:
            v.VLabel(control.label)
        with v.VBtnToggle(mandatory=True, density="compact", color="primary", border=True, style="flex: 1", **bound):
            for option in control.options:
                v.VBtn(option.label, value=option.name, raw_attrs=[f'title="{option.tip}"'])


def _contrast(controller: Any) -> None:
    for label, name, least, most in (
        ("Window", "window_width", "0", "intensities[1] - intensities[0]"),
        ("Level", "window_level", "intensities[0]", "intensities[1]"),
    ):
        v.VSlider(
            label=(f"`{label} ${{+{name}.toPrecision(4)}}`",),
            model_value=(name,),
            update_modelValue=(controller.set_contrast, f"['{label}', $event]"),
            min=(least,),
            max=(most,),
            hide_details=True,
        )
