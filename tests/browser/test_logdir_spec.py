import sys

from playwright.sync_api import expect

from tests.support.tensorboard import serving


def test_under_logdir_spec_the_tab_says_why_it_lists_no_runs(page, bilingual):
    program = "import sys; sys.modules['tensorflow'] = None; from tensorboard.main import run_main; run_main()"
    flags = ["--logdir_spec", f"mine:{bilingual.path.parent}", "--host", "127.0.0.1", "--port", "0"]
    with serving([sys.executable, "-P", "-c", program, *flags]) as url:
        page.goto(f"{url}#transformer")
        frame = page.frame_locator('iframe[src*="name=transformer"]')
        expect(frame.locator(".empty")).to_contain_text("--logdir_spec")
        page.goto("about:blank")
