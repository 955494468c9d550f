"""Runs inside gdb, with the printers loaded: on subject.cpp's program, and on its core file."""

import re

import gdb  # type: ignore[import]

CHANNEL = "{queue = sluice::FifoQueue of size 1, capacity 2, open = {{x = 1, y = 2}}}"
VARIABLES = {
    "empty": "sluice::FifoQueue of size 0, capacity 3, open",
    "reference": "sluice::FifoQueue of size 0, capacity 3, open",
    "reordered": "sluice::FifoQueue of size 2, capacity 4, closing = {1, 2}",
    "closed": "sluice::SpscQueue of size 2, capacity 5, closed = {2, 3}",
    "cancelled": "sluice::UnboundedQueue of size 2, cancelled = {4, 5}",
    "shuffled": "sluice::ShuffleQueue of size 2, capacity 9, floor 2, open = {6, 7}",
    "derived": "{<sluice::FifoQueue<int>> = sluice::FifoQueue of size 1, capacity 2, open = {8}, "
               "<No data fields>}",
    "value": "sluice::Result ok = {value = 1}",
    "nothing": "sluice::Result empty",
    "text": 'sluice::Result ok = {value = "hello"}',
    "sender": f"sluice::Sender, one of 2 = {CHANNEL}",
    "receiver": f"sluice::Receiver, one of 1 = {CHANNEL}",
    "ends.second": "sluice::Receiver with no queue",
    "*(sluice::FifoQueue<int>*)&zeros": "sluice::FifoQueue <not constructed, or damaged>",
    "*(sluice::ShuffleQueue<int>*)&zeros":
        "sluice::ShuffleQueue <not constructed, or damaged>",
    "*(sluice::SpscQueue<int>*)&zeros":
        "sluice::SpscQueue <Cannot access memory at address 0x8>",
    "*(sluice::UnboundedQueue<int>*)&zeros":
        "sluice::UnboundedQueue <Cannot access memory at address 0x0>",
}


def run(command: str) -> str:
    return str(gdb.execute(command, to_string=True))


def resume() -> str:
    run("continue")
    return str(gdb.newest_frame().name())


def expect(what: str, found: object, expected: object) -> None:
    assert found == expected, f"{what}: expected {expected}, found {found}"


def printed(expression: str, function: str) -> str:
    """As `print` shows it in the innermost call of that function."""
    frame = gdb.newest_frame()
    while function not in (frame.name() or ""):
        frame = frame.older()
    frame.select()
    return re.sub(r"^\$\d+ = (\(.*&\) @\w+: )?", "", run(f"print {expression}")).strip()


def size_and_elements(text: str) -> tuple[int, list[int]]:
    summary, _, elements = text.partition(" = ")
    size, = re.findall(r"of size (\d+)", summary)
    return int(size), [int(element) for element in re.findall(r"\d+", elements)]


def check_elements() -> None:
    count = int(gdb.parse_and_eval("count"))
    elements = gdb.parse_and_eval("elements")
    expected = [int(elements[i]) for i in range(count)]
    text = printed("queue", "churn")
    size, found = size_and_elements(text)
    expect(text, (size, sorted(found) if "Shuffle" in text else found), (count, expected))


def check_steps() -> None:
    """At each write to the ring, the queue already looks as it will after the call."""
    seen: list[str] = []
    sizes: list[int] = []
    writes = gdb.Breakpoint("sluice::detail::StampedWord::replace", internal=True)
    end = gdb.Breakpoint("show_variables", internal=True)
    while "show_variables" not in (stopped_in := resume()):
        text = printed("queue", "stop_within_calls")
        if "expect_one_step" in stopped_in:
            expect("within a call", set(seen), {text})
            seen.clear()
            sizes.append(size_and_elements(text)[0])
        else:
            seen.append(text)
    expect("sizes", sizes, [71, 70, 50])
    # The last call sets 40 aside, and draws them in two parts.
    parts = [size_and_elements(text) for text in dict.fromkeys(seen)]
    shown = [(size, len(set(elements))) for size, elements in parts]
    expect("parts", shown, [(10, 50), (10, 18), (10, 10)])
    writes.delete()
    end.delete()


def check_variables() -> None:
    for expression, expected in VARIABLES.items():
        expect(expression, printed(expression, "show_variables"), expected)


def main() -> None:
    run("set print elements unlimited")
    for function in ("expect_elements", "expect_one_step", "expect_variables"):
        gdb.Breakpoint(function, internal=True).silent = True
    run("run")
    stops = 0
    while "expect_elements" in gdb.newest_frame().name():
        check_elements()
        stops += 1
        run("continue")
    expect("stops", stops, 5 * 40)
    check_steps()
    run("continue")
    check_variables()

    run("generate-core-file core")
    run("kill")
    run("core-file core")
    check_variables()
    print("all as expected")


main()
