"""Chats with a language model. Replies go to standard output, and their speed to standard error."""

import argparse
import io
import re
import signal
import sys
from collections.abc import Iterator

from nnport import NnportError
from nnport.chat import Chat, Reply

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m nnport.chat", description=__doc__)
    option = parser.add_argument
    option("model", metavar="MODEL", help="a .litertlm bundle, or a .tflite file beside its tokeniser")
    option("--prompt", metavar="TEXT", help="default: each line typed, or all of a pipe or file")
    option("--system", metavar="TEXT", help="a system message, in place of the template's own")
    option("--tokeniser", "--tokenizer", metavar="PATH", help="its file or folder, if it lies elsewhere")
    option("--max-tokens", type=int, metavar="N", help="in a reply; default: until it ends or the context is full")
    option("--temperature", type=float, default=0, metavar="T", help="default: 0, which takes the likeliest token")
    option("--top-k", type=int, metavar="K", help="sample among the K likeliest tokens")
    option("--top-p", type=float, default=1, metavar="P", help="and among the fewest whose chances add up to P")
    option("--seed", type=int, metavar="N", help="makes sampling repeatable")
    option("--threads", type=int, default=0, metavar="N", help="default: one for each fast core")
    return parser


def _harmless(text: str) -> str:
    """A terminal would obey control characters."""
    return _CONTROLS.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def _prompts(given: str | None) -> Iterator[str]:
    if given is not None:
        yield given
    elif not sys.stdin.isatty():
        yield sys.stdin.read().removeprefix("\N{BYTE ORDER MARK}").replace("\r\n", "\n").removesuffix("\n")
    else:
        while True:
            print("> ", end="", file=sys.stderr, flush=True)
            if not (line := sys.stdin.readline()):
                return
            yield line.removesuffix("\n")


def _show(reply: Reply, context: int) -> None:
    for piece in reply:
        print(_harmless(piece) if sys.stdout.isatty() else piece, end="", flush=True)
    print(flush=True)
    if reply.stop == "context":
        print(f"stopped: the model's context of {context} tokens is full", file=sys.stderr)
    print(
        f"{len(reply.prompt_tokens)} prompt tokens in {reply.seconds_to_first_token:.2f} s; "
        f"{len(reply.tokens)} new tokens at {reply.tokens_per_second:.1f} tokens/s",
        file=sys.stderr,
    )


def main() -> int:
    options = _parser().parse_args()
    for usual in signal.SIGPIPE, signal.SIGINT:
        signal.signal(usual, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sampling = {name: getattr(options, name) for name in ("max_tokens", "temperature", "top_k", "top_p", "seed")}
    try:
        chat = Chat(options.model, tokeniser=options.tokeniser, system=options.system, threads=options.threads)
        for prompt in _prompts(options.prompt):
            _show(chat.reply(prompt, **sampling), chat.decoder.context)
    except (NnportError, ValueError, OSError, ModuleNotFoundError) as error:
        print(f"nnport.chat: {_harmless(str(error))}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
