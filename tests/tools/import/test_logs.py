"""`vramtrace explain` on logs. Those in logs/ are real frameworks' output on the fake GPU."""

import csv
import json
import re
import subprocess
from pathlib import Path
from runpy import run_path

import pytest

from support.rig import MIB, ROOT, VRAMTRACE, causes_of, explain

HERE = Path(__file__).parent
PASTINGS = run_path(HERE / "pasting.py")["PASTINGS"]
PUBLIC = HERE / "public_logs"
GIB = 1 << 30

OWN = {
    "cupy-limit": ("limit", 128 * MIB),
    "jax-dump": ("capacity", 100 * MIB),
    "jax-picture": ("capacity", 100 * MIB),
    "rmm-arena": ("limit", 128 * MIB),
    "rmm-full": ("undetermined", 128 * MIB),
    "rmm-limiting": ("limit", 128 * MIB),
    "rmm-pool": ("limit", 128 * MIB),
    "tensorflow-dump": ("fragmentation", 80 * MIB),
    "torch-async": ("capacity", 300 * MIB),
    "torch-capacity": ("capacity", 300 * MIB),
    "torch-cpu": ("host_oom", 4 << 50),
    "torch-limit": ("limit", 300 * MIB),
}
LATE_TO_SAY_SO = {
    "bnb-dispatch": rb"the CPU or the disk\.",
    "faiss": rb"alloc fail",
    "julia-cap": rb"memory",
    "mps-comfy": rb"memory",
    "ollama-ram": rb"memory",
    "paddle-full": rb"Out of memory",
    "sglang": rb"enough memory",
    "vllm-kv-kaito": rb"is needed",
    "vllm-wake": rb"memory",
    "vulkan2": rb"failed to alloc",
    "warp": rb"Memory",
    "xgboost": rb"Memory",
}


def rows_of(name):
    with (PUBLIC / name).open() as table:
        return list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))


def cases():
    for name, (causes, request) in OWN.items():
        yield pytest.param(HERE / f"logs/{name}.log", causes, request, id=name)
    for row in rows_of("cases.tsv"):
        request = int(row["requested_bytes"]) if row["requested_bytes"] else None
        yield pytest.param(PUBLIC / f"{row['slug']}.log", row["causes"], request, id=row["slug"])


def output_for(log, *options):
    content = log if isinstance(log, bytes) else log.encode()
    command = [VRAMTRACE, "explain", *options, "-"]
    return subprocess.run(command, input=content, capture_output=True, check=True).stdout.decode()


def answer_for(log):
    return json.loads(output_for(log, "--json"))


def verdict(answer):
    return ",".join(causes_of(answer)), (answer["failure"] or {}).get("requested_bytes")


def own(name):
    return (HERE / f"logs/{name}.log").read_text()


@pytest.mark.parametrize(("path", "causes", "size"), list(cases()))
class TestEachLog:
    def test_verdict(self, path, causes, size):
        assert verdict(explain(path)) == (causes, size and pytest.approx(size, rel=0.01))

    def test_as_it_is_pasted(self, path, causes, size):
        text = path.read_text()
        clean = verdict(explain(path))
        pasted = {name: verdict(answer_for(paste(text))) for name, paste in PASTINGS.items()}
        assert {name: got for name, got in pasted.items() if got != clean} == {}

    def test_a_cut_gives_no_other_verdict(self, path, causes, size):
        content = path.read_bytes()
        cuts = range(20, len(content) - 20, max(7, len(content) // 60))
        allowed = {*causes.split(","), "undetermined"}
        parts = [part for at in cuts for part in (content[:at], content[at:])]
        wrong = [part for part in parts if causes_of(answer_for(part))[0] not in allowed]
        # Some messages come to memory late, and until then read as any other error.
        if path.stem in LATE_TO_SAY_SO:
            wrong = [part for part in wrong if re.search(LATE_TO_SAY_SO[path.stem], part)]
        assert wrong == []


@pytest.mark.parametrize("row", rows_of("advice.tsv"), ids=lambda row: row["slug"])
def test_advice_however_it_is_pasted(row):
    log = (PUBLIC / f"{row['slug']}.log").read_text()
    texts = {name: output_for(paste(log)) for name, paste in {"clean": str, **PASTINGS}.items()}
    wrong = {
        name: text
        for name, text in texts.items()
        if not re.search(row["must_match"], text)
        or (row["must_not_match"] and re.search(row["must_not_match"], text))
    }
    assert wrong == {}


def torch(
    request="512.00 MiB", free="100.00 MiB", processes="", live="23.00 GiB", cached="0 bytes"
):
    return (
        f"CUDA out of memory. Tried to allocate {request}. GPU 1 has a total capacity of 24.00 GiB "
        f"of which {free} is free. {processes}Of the allocated memory {live} is allocated by "
        f"PyTorch, and {cached} is reserved by PyTorch but unallocated.\n"
    )


def raised(message, kind="RuntimeError"):
    frame = '  File "/srv/my job/run.py", line 9, in <module>\n    main()\n'
    return f"Traceback (most recent call last):\n{frame}{kind}: {message}\n"


def table(used):
    return (
        "|   0  NVIDIA A10     On  |   00000000:00:1E.0 Off |   0 |\n"
        f"|  0%   31C    P0    58W /  150W |  {used}MiB /  24576MiB |   0%   Default |\n"
        f"|    0   N/A  N/A     977      C   /usr/bin/ollama    {used}MiB |\n"
    )


def dump(limit, live, request=256 * MIB, pool=None):
    return (
        f"Allocator (GPU_0_bfc) ran out of memory trying to allocate {request // MIB}.00MiB\n"
        f"Total bytes in pool: {pool or limit} memory_limit_: {limit} available bytes: 0\n"
        f"Stats:\nLimit: {limit}\nInUse: {live}\n"
    )


OLD_TORCH = (
    "CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 24.00 GiB total capacity; 2.00 GiB "
    "already allocated; 9.00 MiB free; 2.01 GiB reserved in total by PyTorch)\n"
)
LLAMA = (
    "llama_model_load_from_file_impl: using device CUDA0 (NVIDIA A10) - 22000 MiB free\n"
    "load_tensors:        CUDA0 model buffer size = 19000.00 MiB\n"
    "alloc_buffer: allocating 4096.00 MiB on device 0: cudaMalloc failed: out of memory\n"
)
REFUSED = "failed to allocate 6.45G (6929413888 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY\n"
TF_START = "Found device 0 with properties:\ntotalMemory: 11.00GiB freeMemory: {}\n"


@pytest.mark.parametrize(
    ("log", "causes"),
    [
        (OLD_TORCH, "undetermined"),
        (OLD_TORCH + table(21000), "other_process"),
        (OLD_TORCH + table(24560), "undetermined"),
        (
            torch(live="2.00 GiB", processes="Process 7 has 21.50 GiB memory in use. "),
            "other_process",
        ),
        (
            raised("CUDA out of memory. Tried to allocate more than 1EB memory."),
            "oversized_request",
        ),
        (
            raised("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`"),
            "undetermined",
        ),
        (raised("cuDNN error: CUDNN_STATUS_ALLOC_FAILED") + table(24400), "other_process"),
        (raised("CUDA error: out of memory") + table(300), "undetermined"),
        (dump(GIB, GIB - MIB), "capacity"),
        (dump(GIB, GIB - MIB) + table(22000), "other_process"),
        (TF_START.format("1.20GiB") + dump(GIB, GIB - MIB), "other_process"),
        (TF_START.format("10.80GiB") + dump(GIB, GIB - MIB), "limit"),
        (dump(10 * GIB, GIB - MIB, pool=GIB), "undetermined"),
        (dump(GIB, GIB).replace("GPU_0_bfc", "gpu_host_bfc"), "host_oom"),
        (LLAMA, "capacity"),
        ("# RuntimeError: CUDA out of memory\n\n" + raised(torch()), "capacity"),
        (torch() + raised("CUDA out of memory. Tried to allocate 512.00 MiB"), "capacity"),
        (REFUSED, "undetermined"),
        (REFUSED + raised("bad shape", "ValueError"), "no_gpu_oom"),
        ("failed to alloc 17179869184 bytes on host: CUDA_ERROR_OUT_OF_MEMORY\n", "host_oom"),
        (raised("(4.26 GiB is no size)", "ValueError").rstrip(), "no_gpu_oom"),
        (raised("The model's max seq len (8), (4.26 GiB KV cache is needed, which is"), "limit"),
        (
            "Failed to allocate memory for requested buffer of size 45854905243283886",
            "oversized_request",
        ),
        (
            "[81.2] Out of memory: Killed process 41 (python) total-vm:9kB, anon-rss:8kB\n",
            "host_oom",
        ),
        ("slurmstepd: error: Detected 1 oom_kill event in StepId=11.0.\n", "host_oom"),
        ("srun: error: node3: tasks 1-3: Out Of Memory\n", "host_oom"),
        (raised("Unable to allocate 7.45 GiB for an array", "numpy._ArrayMemoryError"), "host_oom"),
        (raised("").replace("RuntimeError: ", "MemoryError"), "host_oom"),
        (raised("CUDA error: an illegal memory access was encountered"), "no_gpu_oom"),
        ("Is it out of memory?\n" + raised("shapes cannot be multiplied"), "no_gpu_oom"),
        (raised("cuDNN error: CUDNN_STATUS_NOT_INITIALIZED"), "undetermined"),
        (raised("Some new allocator is out of memory"), "undetermined"),
        (raised("DataLoader worker (pid 5) is killed by signal: Killed."), "undetermined"),
        (raised("", "errors.ChildFailedError"), "undetermined"),
        ("step 1 loss=2.5\nKilled\n", "undetermined"),
        ("step 1 loss=2.5\n", "undetermined"),
        (table(24400), "undetermined"),
    ],
)
def test_rule(log, causes):
    assert verdict(answer_for(log))[0] == causes


def place_in(answer):
    cause = causes_of(answer)[0]
    return {"host_oom": "host", "no_gpu_oom": "none"}.get(cause, answer["failure"] and "gpu")


@pytest.mark.parametrize(
    ("log", "place", "size"),
    [
        ("[Error] CL_MEM_OBJECT_ALLOCATION_FAILURE", "gpu", None),
        ("Error: System is out of GPU memory", "gpu", None),
        ("cudaMalloc of 2147483648 bytes failed: out of memory", "gpu", 2 * GIB),
        ("Failed to allocate 1024 MB on the GPU: CUDA error: out of memory", "gpu", GIB),
        ("MIOpen Error: Memory not available to allocate buffer: 655360000", "gpu", 655360000),
        (raised("Could not allocate tensor with 4096 bytes on the GPU"), "gpu", 4096),
        (raised("Error allocating device buffer: Attempting to allocate 6.00G."), "gpu", 6 * GIB),
        (raised("cuda_lib/pool.h:303: Out of memory. Requested 1024 MB; Free 9 MB"), "gpu", GIB),
        (raised("Failed to allocate 64 bytes on device 'cuda:1'"), "gpu", 64),
        (raised("Invalid buffer size: 20.00 GB"), "gpu", 20 * GIB),
        (
            raised(
                "Attempting to allocate 64 bytes which is greater than the maximum allowed buffer"
            ),
            "gpu",
            64,
        ),
        (raised("unable to mmap 9 bytes from <a>: Cannot allocate memory (12)"), "host", None),
        (raised("Failed to allocate 2 GiB of pinned memory for CUDA"), "host", 2 * GIB),
        (raised("DataLoader worker (pid 12) is killed by signal: Bus error."), "host", None),
        (raised("The paging file is too small for this operation to complete."), "host", None),
        ("Error: cannot allocate vector of size 3.7 Gb", None, None),
        ("Failed to allocate again.\nSegmentation fault", None, None),
        (raised("The model does not fit in the VRAM that you have"), None, None),
        ("Tip: if you run out of GPU memory, use less.\n" + raised("x", "KeyError"), "none", None),
        ("GPU out of memory in a plan, falling back to the CPU\n", "none", None),
        (raised("more than one element refers to a single memory location"), "none", None),
        (
            raised("OutOfMemoryError: out of resource: mm Required: 131072 Hardware limit:101376"),
            "none",
            None,
        ),
    ],
)
def test_other_wordings(log, place, size):
    for name in ("crlf", "times", "wrapped at 80", "collapsed"):
        answer = answer_for(PASTINGS[name](log + "\n"))
        assert (place_in(answer), verdict(answer)[1]) == (place, size), name


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (raised("worker (pid 12) is killed by signal: Bus error."), "--shm-size"),
        (OLD_TORCH, "Fix to try (not checked): run `nvidia-smi`"),
        (OLD_TORCH.replace("CUDA", "HIP"), "Fix to try (not checked): run `rocm-smi`"),
        (dump(1000 * MIB, 960 * MIB).split("\n", 1)[1], "The pool was 96% full"),
        ("Scheduler hit an exception: " + raised(torch()), "lower SGLang's --mem-fraction-static"),
    ],
)
def test_advice(log, words):
    assert words in output_for(log)


def test_real_error_is_quoted():
    text = output_for(raised("index 9 is out of bounds", "IndexError"))
    assert "  IndexError: index 9 is out of bounds\n  under run.py:9\n" in text
    assert text.endswith("  vramtrace run python '/srv/my job/run.py'\n")


def test_an_exception_of_any_name_is_quoted():
    answer = answer_for(raised("out of resource: shared", "triton.OutOfResources"))
    assert causes_of(answer) == ["no_gpu_oom"]
    assert answer["log"]["quote"] == "triton.OutOfResources: out of resource: shared"


def test_tensorflows_stack_inside_a_message_is_no_new_traceback():
    stack = '  File "/opt/lib/site-packages/keras/layer.py", line 7, in call\n    run()\n' * 40
    graph = f"Graph execution error:\n\nDetected at node 'conv' defined at:\n{stack}"
    assert (
        verdict(answer_for(raised(graph + "bad index", "InvalidArgumentError")))[0] == "no_gpu_oom"
    )
    oom = graph + "OOM when allocating tensor with shape[64,1048576] and type float"
    answer = answer_for(dump(GIB, GIB - MIB) + raised(oom, "ResourceExhaustedError"))
    assert (causes_of(answer), answer["failure"]["fatal"]) == (["capacity"], True)


def test_an_error_that_the_job_outlived_is_not_the_real_one():
    log = raised("no wandb", "ImportError") + "step 5 loss=1.0\n" * 20 + raised("'x'", "KeyError")
    assert answer_for(log)["log"]["quote"] == "KeyError: 'x'"


def test_first_fatal_failure_leads():
    def from_rank(rank, text):
        return "".join(f"[rank{rank}]: {line}\n" for line in text.splitlines())

    caught = from_rank(0, "WARNING: skipping this batch: " + torch("1.00 GiB"))
    logged = from_rank(1, raised(torch("2.00 GiB")) + "step 5 loss=1.0\n" * 20)
    first, second = from_rank(9, raised(torch("3.00 GiB"))), from_rank(2, raised(torch("4.00 GiB")))
    answer = answer_for(caught + logged + first + second)
    failure = answer["failure"]
    assert (failure["requested_bytes"], failure["rank"], failure["fatal"]) == (3 * GIB, 9, True)
    assert answer["log"]["failures"] == dict(absorbed=0, expected=0, survived=1, fatal=2, unknown=1)
    assert answer_for(caught)["failure"]["fatal"] is False


def test_a_dump_gives_holes_and_pins():
    answer = answer_for(own("tensorflow-dump"))
    (pins,) = answer["fragmentation_point"]["pins"]
    # The job frees every second block of 24 MiB, so a run of 80 MiB has two left in it.
    assert [block["bytes"] for block in pins["blocks"]] == [24 * MIB] * 2
    assert answer["failure"]["largest_hole_bytes"] == 24 * MIB
    holes = sum(hole["bytes"] for hole in answer["log"]["holes"])
    assert holes == answer["failure"]["ledger"]["cached_bytes"]


def test_a_dump_with_a_line_missing_gives_no_map():
    lines = own("tensorflow-dump").splitlines(keepends=True)
    lines.remove(next(line for line in lines if "InUse at" in line and "25165824" in line))
    answer = answer_for("".join(lines))
    assert causes_of(answer) == ["fragmentation"]
    assert answer["fragmentation_point"] is answer["failure"]["largest_hole_bytes"] is None


def test_json_has_a_traces_keys_and_null_for_the_unknown():
    answer = answer_for(own("cupy-limit"))
    traced = explain(ROOT / "tests/golden/v1-fragmentation.vramtrace")
    assert answer.keys() - {"log"} == traced.keys()
    failure = answer["failure"]
    assert failure.keys() == traced["failure"].keys()
    assert failure["device"] is failure["pid"] is failure["rank"] is failure["time_us"] is None
    assert answer["peak"]["live_bytes"] is answer["peak"]["reserved_bytes"] is None
    assert (failure["ledger"]["live_bytes"], failure["ledger"]["limit_bytes"]) == (None, 300 * MIB)


def test_several_files_are_one_log(tmp_path):
    (tmp_path / "error").write_text(OLD_TORCH)
    (tmp_path / "table").write_text(table(21000))
    answer = explain(tmp_path / "table", tmp_path / "error")
    assert answer["failure"]["ledger"]["other_processes"][0]["program"] == "/usr/bin/ollama"


def test_a_message_is_read_wherever_a_buffer_ends():
    log = own("torch-capacity").replace("\n", " ")
    for start in (*range(3500, 4200, 37), *range(7300, 8300, 37), *range(65000, 65600, 37)):
        assert verdict(answer_for("x" * start + " " + log)) == OWN["torch-capacity"], start


def test_a_log_cannot_steer_the_terminal():
    text = output_for(raised("a\x1b]0;title\x07\x9b", "ValueError"))
    assert r"ValueError: a\x1b]0;title\x07\x9b" in text
