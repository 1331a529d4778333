"""Work whose models cannot fit is refused before anything is paid, from their configs alone."""

import pickle
import shutil
import weakref
from types import SimpleNamespace
from unittest.mock import Mock

import psutil
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen2Config
from typer.testing import CliRunner

import scripted
from families import FAMILIES, save_family
from geo_agents.rewriters import FineTuner, SFTSettings
from geo_env import ConfigError, ModelError
from geo_env.models import ModelSettings
from geo_env.rewriting import Rewrite, RewriterSettings
from geo_training import capacity, footprint
from geo_training.benchmark import benchmark, load_benchmark_config
from geo_training.benchmark.loads import benchmark_loads
from geo_training.capacity import Load, loads_of, require_capacity
from geo_training.cli import app
from geo_training.config import load_config
from geo_training.train import train

GB = 10**9
# The sizes of Qwen2.5, by billions of weights: width, inner width, layers, heads and shared heads.
QWEN = {1.5: (1536, 8960, 28, 12, 2), 7: (3584, 18944, 28, 28, 4), 32: (5120, 27648, 64, 40, 8)}


@pytest.fixture(scope="module")
def qwen(tmp_path_factory, tiny_chat_model):
    """Folders without weights."""
    names = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
    folders = {size: str(tmp_path_factory.mktemp("qwen")) for size in QWEN}
    for size, values in QWEN.items():
        sizes = dict(zip((*names, "num_key_value_heads"), values, strict=True))
        config = Qwen2Config(vocab_size=152064, tie_word_embeddings=size < 2, **sizes)
        config.save_pretrained(folders[size])
        AutoTokenizer.from_pretrained(tiny_chat_model).save_pretrained(folders[size])
    return folders


@pytest.fixture(autouse=True)
def machine(monkeypatch, tmp_path):
    """A stand-in with no GPU, whose sizes in GB a test can change."""
    sizes = SimpleNamespace(memory=32, disk=100, gpus=[])
    monkeypatch.setenv("GEO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(capacity, "_CONTAINER_LIMITS", [tmp_path / "memory.max"])
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=sizes.memory * GB))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(total=0))
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: SimpleNamespace(total=GB, free=sizes.disk * GB)
    )

    def device(name):
        return torch.device(("cuda" if sizes.gpus else "cpu") if name == "auto" else name)

    for module in ("geo_training.footprint", "geo_env.models.opening"):
        monkeypatch.setattr(f"{module}.choose_device", device)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (9, 0))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda d: (sizes.gpus[int(d[-1])] * GB, 0))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 0)
    return sizes


@pytest.fixture
def asked(monkeypatch):
    requests, answer = [], scripted.Engine.answer
    monkeypatch.setattr(scripted.Engine, "answer", lambda e, r: requests.extend(r) or answer(e, r))
    return requests


def small_benchmark(config_file, *changes):
    usual = [f"base={config_file}", "test_tasks=1", "fidelity=null", "seeds=1"]
    return load_benchmark_config("default", [*usual, *changes])


def test_the_papers_benchmark_fits_one_free_gpu_and_not_one_that_serves(qwen, machine, tmp_path):
    def check(*changes):
        models = [f"critic.model={qwen[1.5]}", f"evolver.model={qwen[7]}", f"sft.model={qwen[32]}"]
        config = load_benchmark_config("paper", [*models, *changes])
        require_capacity(benchmark_loads(config), tmp_path)

    machine.gpus, machine.disk = [8, 80], 1.3
    with pytest.raises(
        ConfigError, match=r"65\.8 GB of memory on cuda:0, and 8\.0 GB.*sft\.device"
    ):
        check()
    machine.gpus = [20, 80]
    check("sft.device=cuda:1")
    machine.gpus, machine.disk = [80], 1.0
    with pytest.raises(ConfigError, match=r"at least 1\.2 GB of disk"):
        check()


@pytest.mark.parametrize("agent", ["cite_sources_sft", "agenticgeo"])
def test_a_run_and_a_benchmark_are_refused_before_a_call_or_a_file(
    agent, qwen, config_file, asked, tmp_path
):
    group, out = "sft" if agent.endswith("sft") else "evolver", tmp_path / "out"
    large = f"{group}.model={qwen[32]}"
    remedy = rf"131\.\d GB of main memory.*smaller {group}\.model.*{group}\.dtype=bfloat16"
    with pytest.raises(ConfigError, match=remedy):
        train(load_config(config_file, [f"agent={agent}", large]), out)
    with pytest.raises(ConfigError, match=remedy):
        benchmark(small_benchmark(config_file, f"agents=authoritative,{agent}", large), out)
    assert not asked
    assert not out.exists()


def test_a_model_that_cannot_be_tuned_is_refused_before_sampling(
    config_file, tiny_model, asked, tmp_path
):
    for model, error, message in (
        (tmp_path, ModelError, r"The setting is sft\.model"),
        (tiny_model, ConfigError, "no chat template"),
    ):
        config = load_config(config_file, ["agent=cite_sources_sft", f"sft.model={model}"])
        with pytest.raises(error, match=message):
            train(config, tmp_path / "out")
        changes = ["agents=authoritative,sft", f"sft.model={model}"]
        with pytest.raises(error, match=message):
            benchmark(small_benchmark(config_file, *changes), tmp_path / "out")
    assert not asked


def test_models_in_use_together_add_up_and_a_shared_one_counts_once(qwen, machine, tmp_path):
    def check(*changes):
        config = load_config("default", ["agent=linucb", f"engine={qwen[7]}", *changes])
        require_capacity(loads_of(config), tmp_path)

    machine.gpus = [17]
    check(f"rewriter={qwen[7]}", "engine.batch_size=2", "rewriter.batch_size=2")
    check("rewriter=http://127.0.0.1:1/v1")
    check(f"rewriter={{model: {qwen[32]}, backend: vllm}}")
    with pytest.raises(ConfigError, match=r"engine .* 15\.2 GB, rewriter .* 3\.1 GB.*URL"):
        check(f"rewriter={qwen[1.5]}")


def test_models_that_the_run_does_not_use_do_not_count(qwen):
    large = [f"{name}.model={qwen[32]}" for name in ("engine", "rewriter", "critic", "sft")]
    config = load_benchmark_config("default", ["env=replay", "agents=linucb", *large])
    assert not benchmark_loads(config)
    idle = load_benchmark_config("default", ["agents=noop", large[1], "engine=extractive"])
    assert not benchmark_loads(idle)


def test_a_tight_fit_only_warns_and_a_containers_limit_holds(qwen, machine, tmp_path, caplog):
    loads = [Load({"engine": ModelSettings(model=qwen[7])})]  # in int8
    machine.memory = 8
    require_capacity(loads, tmp_path)
    assert "Long texts may not fit" in caplog.text
    (tmp_path / "memory.max").write_text(f"{4 * GB}\n")
    with pytest.raises(ConfigError, match=r"7\.6 GB of main memory, and 4\.0 GB"):
        require_capacity(loads, tmp_path)


def test_only_what_is_still_to_be_fetched_or_converted_needs_disk(
    qwen, machine, tmp_path, monkeypatch
):
    machine.disk, settings = 5, ModelSettings(model=qwen[7])
    with pytest.raises(ConfigError, match=r"7\.6 GB of disk.*GEO_CACHE"):
        require_capacity([Load({"engine": settings})], tmp_path)
    (converted,) = footprint.footprint(settings).shared_files
    converted.mkdir(parents=True)
    require_capacity([Load({"engine": settings})], tmp_path)

    (snapshot := tmp_path / "snapshot").mkdir()
    monkeypatch.setattr(footprint, "cached_file", lambda *_: snapshot / "config.json")
    assert footprint._download("a/model", 10_000)[snapshot] > 0
    (snapshot / "model.safetensors").write_bytes(bytes(10_000))
    assert footprint._download("a/model", 10_000)[snapshot] == 0


@pytest.mark.parametrize("family", FAMILIES)
def test_the_estimate_is_what_a_tuning_holds_and_stores(family, tiny_chat_model, tmp_path):
    model = save_family(family, tiny_chat_model, tmp_path / "base")
    settings = SFTSettings(model=model, dtype="bfloat16")
    need, tuner = footprint.footprint(settings), FineTuner(settings, RewriterSettings())
    lora = sum(p.nbytes for p in tuner.trained_parameters().values())
    assert need.memory == sum(p.nbytes for p in tuner.parameters()) + 3 * lora
    tuner.backbone.export(tmp_path)
    assert 0.8 < need.saved / (tmp_path / "adapter_model.safetensors").stat().st_size < 1


def boast(_, requests):
    """These rewrites gain in any style, so that a tuning has examples."""
    return [Rewrite(f"{request.document} ASSERTIVE") for request in requests]


def test_a_benchmark_holds_one_tuned_model_at_a_time_and_is_not_refused_once_finished(
    config_file, tiny_chat_model, machine, tmp_path, monkeypatch
):
    loaded, load = [], AutoModelForCausalLM.from_pretrained

    def load_alone(*arguments, **options):
        assert not any(earlier() for earlier in loaded)
        loaded.append(weakref.ref(network := load(*arguments, **options)))
        return network

    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", load_alone)
    monkeypatch.setattr(scripted.Rewriter, "rewrite", boast)
    sft = f"sft={{model: {tiny_chat_model}, tasks: 3, candidates: 2, epochs: 1}}"
    changes = [sft, "agents=cite_sources_sft", "rewriter.extra_tokens=0", "seeds=2"]
    results = benchmark(small_benchmark(config_file, *changes), out := tmp_path / "out")
    assert len(loaded) == 4  # for each seed, to tune and to rewrite
    assert [path.name for path in out.rglob("*.safetensors")] == ["adapter_model.safetensors"] * 2
    assert not (tmp_path / "cache" / "ctranslate2-int8").exists()

    machine.memory = machine.disk = 0
    assert benchmark(small_benchmark(config_file, *changes), out) == results
    arena = f"arenas.other.engine={tiny_chat_model}"
    for more, name in (("seeds=3", "sft"), (arena, "arenas.other.engine")):
        with pytest.raises(ConfigError, match=f"smaller {name}.model"):
            benchmark(small_benchmark(config_file, *changes, more), out)


def test_each_job_needs_its_own_models(qwen, config_file, machine, asked, tmp_path, caplog):
    def config(*changes):
        return small_benchmark(config_file, f"sft.model={qwen[7]}", *changes)

    machine.gpus = [40]
    for field in (["agents=sft"], ["agents=cite_sources_sft", "seeds=3"]):
        with pytest.raises(ConfigError, match=r"45\.9 GB.*in each of 3 jobs\. Set jobs=2\."):
            benchmark(config(*field, "jobs=8"), tmp_path / "out")
    assert not asked
    assert not (tmp_path / "out").exists()
    require_capacity(benchmark_loads(config("agents=sft")), tmp_path, jobs=2)
    assert not caplog.text
    require_capacity(benchmark_loads(config("agents=seeds,cite_sources_sft")), tmp_path, jobs=8)
    assert "may run out with jobs=8" in caplog.text


def test_with_ray_a_node_is_asked_and_for_one_job(
    qwen, config_file, machine, tmp_path, monkeypatch
):
    def on_a_node(function, *arguments):
        machine.gpus = [8]
        return pickle.loads(pickle.dumps(function(*pickle.loads(pickle.dumps(arguments)))))

    cluster = SimpleNamespace(count=4, call=on_a_node, close=lambda: None)
    monkeypatch.setattr("geo_training.benchmark.parallel.RayWorkers", lambda *_: cluster)
    config = small_benchmark(config_file, f"sft.model={qwen[7]}", "agents=sft", "ray=auto")
    with pytest.raises(ConfigError, match=r"^On .* 15\.3 GB of memory on cuda:0, and 8\.0 GB"):
        benchmark(config, tmp_path / "out")


def test_the_check_can_be_turned_off_and_that_is_the_same_run(config_file, machine, tmp_path):
    machine.memory, changes = 0, ["evolution.iterations=1", "evolver=null", "test_tasks=1"]
    with pytest.raises(ConfigError, match="check_capacity=false"):
        train(load_config(config_file, changes), tmp_path / "run")
    ended = train(load_config(config_file, [*changes, "check_capacity=false"]), tmp_path / "run")
    assert train(load_config(config_file, changes), tmp_path / "run") == ended

    changes += ["agents=authoritative,agenticgeo"]
    unchecked = small_benchmark(config_file, *changes, "check_capacity=false")
    results = benchmark(unchecked, out := tmp_path / "out")
    assert benchmark(small_benchmark(config_file, *changes), out) == results


@pytest.mark.parametrize("command", ["train", "benchmark"])
def test_a_dry_run_tells_the_need_and_refuses_nothing(command, qwen, machine, tmp_path):
    def told(*changes):
        models = [f"critic.model={qwen[1.5]}", f"evolver.model={qwen[7]}", "dataset=builtin"]
        models += [f"sft.model={qwen[7]}"] if command == "benchmark" else []
        ended = CliRunner().invoke(app, [command, "paper", *models, *changes, "--dry-run"])
        assert ended.exit_code == 0, ended.output
        return ended.output

    machine.gpus = [80]
    assert "at least 18.4 GB of memory on cuda:0, and 80.0 GB is available" in told()
    assert "refused" not in told()
    machine.gpus = [8]
    assert "would be refused. The models need at least 18.4 GB" in told()
    assert "The setting is critic.model" in told(f"critic.model={tmp_path}")


def test_what_a_device_cannot_tell_refuses_nothing(qwen, machine, tmp_path, monkeypatch):
    machine.gpus, loads = [0], [Load({"sft": SFTSettings(model=qwen[7])})]
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=0, free=0))
    monkeypatch.setattr(torch.cuda, "mem_get_info", Mock(side_effect=RuntimeError("unsupported")))
    assert len(require_capacity(loads, tmp_path)) == 1
    torch.cuda.mem_get_info.side_effect = RuntimeError("CUDA error: out of memory")
    with pytest.raises(ConfigError, match=r"0\.000 GB is available"):
        require_capacity(loads, tmp_path)


def test_entrants_that_an_arena_leaves_out_are_not_still_due(
    config_file, tiny_chat_model, machine, tmp_path
):
    engine = f"{{model: {tiny_chat_model}, dtype: float32, max_tokens: 2}}"
    arena = f"arenas.few={{leading: 1, samples: 1, engine: {engine}}}"
    config = small_benchmark(config_file, "agents=authoritative,cite_sources", arena)
    results = benchmark(config, tmp_path / "out")
    assert len(results.arenas[1].runs) < len(results.arenas[0].runs)
    machine.memory = 0
    assert benchmark(config, tmp_path / "out") == results
