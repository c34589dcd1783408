"""One launch of a search: check the request, join it to the run folder, spend the budget."""

import math
from collections.abc import Container, Sequence
from contextlib import closing

from hgss_tune.errors import InputError, RunError, say
from hgss_tune.execution import ray_jobs
from hgss_tune.execution.hardware import Hardware, Resources
from hgss_tune.execution.health import versions
from hgss_tune.execution.workers import Workers
from hgss_tune.plugins import registry
from hgss_tune.storage.graphs.library import open_for_run
from hgss_tune.storage.runs import plugin_copies
from hgss_tune.storage.runs.folder import RunFolder
from hgss_tune.storage.runs.journal import Journal, read_trials
from hgss_tune.storage.runs.record import DEFAULT_SEEDS, Launch, RunRecord, Study, StudyKey
from hgss_tune.tuning import existing_run, plan, preflight, widening
from hgss_tune.tuning.request import Order
from hgss_tune.tuning.requested_studies import say_of_pins, wanted_studies, wanted_sweeps
from hgss_tune.tuning.sketch import sketch_of
from hgss_tune.tuning.trials import TrialSource, tuning_task
from hgss_tune.tuning.warm_start import EarlierRun
from hgss_tune.tuning.widths import fitted


class Search:
    """Making one checks all that can be checked without an executor, and prepares the data."""

    def __init__(self, order: Order) -> None:
        self.order, self.folder = order, order.folder
        if not order.dry_run:
            ray_jobs.refuse_fleeting(self.folder.path)
        given = [path.name for path in order.plugins]
        registry.load_files(order.plugins)
        stored = self.folder.read() if self.folder.exists() else None
        if order.widen and not stored:
            raise InputError(f"--widen changes a run, and {self.folder.path} holds none yet.")
        if stored:
            plugin_copies.load(self.folder, set(stored.plugins) - set(given))
        inheritance = existing_run.Inheritance.of(order.request, stored, order.widen)
        seeds = order.request.seeds or (stored.seeds if stored else DEFAULT_SEEDS)
        request = inheritance.request(order.request, order.widen).model_copy(
            update={"seeds": seeds}
        )
        others = existing_run.pairs_in(stored) if order.overrides else []
        wanted = wanted_studies(request, order.overrides, inheritance.ranges, others)
        if stored:
            existing_run.refuse_changes_to_others(stored, wanted, order.overrides)
        say_of_pins(request)
        sweeps = wanted_sweeps(request, wanted)
        self.earlier = EarlierRun(RunFolder(order.warm_start)) if order.warm_start else None
        known = {name: own.fingerprint for name, own in stored.datasets.items()} if stored else {}
        self.datasets = {
            name: (order.dry_run and sketch_of(given, known.get(name, "")))
            or open_for_run(given, known.get(name))
            for name, given in request.dataset_names().items()
        }
        asked = RunRecord(
            seed=request.seed,
            protocol=request.protocol,
            seeds=seeds,
            datasets=plan.dataset_records(request, self.datasets),
            studies=tuple(plan.new_studies(request, wanted, self.datasets)),
            sweeps=tuple(sweeps),
            plugins=tuple(given),
        )
        asked = inheritance.record(asked, request)
        self.asked = asked.model_copy(
            update={"studies": tuple(map(plan.with_warmup_limit, asked.studies))}
        )
        self.components = {name for study in asked.studies for name in study.components}
        preflight.try_plugins(asked.studies, self.datasets)

    def stored(self) -> RunRecord:
        """The run so far, if the request agrees with it."""
        if not self.folder.exists():
            if self.folder.journal_file.exists():
                raise InputError(f"{self.folder.path} has a journal but no run.json. Use --out.")
            seed, protocol = self.asked.seed, self.asked.protocol
            return RunRecord(seed=seed, protocol=protocol, selection="shared-finalists")
        stored = self.folder.read()
        if self.order.widen:
            trials = read_trials(self.folder, stored.studies)
            before, stored = stored, widening.widened(stored, self.asked.studies, trials)
            widening.say_of_changes(before, stored)
        existing_run.refuse_contradictions(stored, self.asked)
        plugin_copies.check(self.folder, stored, self.components)
        return stored

    def studies(self, stored: RunRecord, hardware: Hardware) -> list[Study]:
        """The requested studies: the run's own, and new ones fitted to the hardware."""
        own_budget = self.order.request.trials is not None
        found = (existing_run.resumed(stored, new, not own_budget) for new in self.asked.studies)
        studies = {old.key: old for old in found if old}
        if self.order.widen:
            studies = self._widened(stored, studies.keys(), hardware)
        studies = {key: plan.with_warmup_limit(old) for key, old in studies.items()}
        others = [studies.get(old.key, old) for old in stored.studies]
        groups: dict[tuple[str, str], list[Study]] = {}
        for new in self.asked.studies:
            if new.key not in studies:
                group = groups.setdefault(new.key.place, [])
                group.append(existing_run.aligned(others, new, own_budget))
                if any(old.key.dataset == new.key.dataset for old in others):
                    say(f"{new.key} joins the run, and takes from it what the flags leave out.")
        for (name, _), group in groups.items():
            dataset = self.datasets[name]
            for study in fitted(group, dataset, hardware):
                warm = self.earlier.starts_for(study, dataset.fingerprint) if self.earlier else ()
                if self.earlier and not warm:
                    say(f"{study.key}: --warm-start has no such study on another graph.")
                studies[study.key] = study.model_copy(update={"warm_starts": warm})
        return [*({new.key: studies[new.key] for new in self.asked.studies} | studies).values()]

    def _widened(
        self, stored: RunRecord, named: Container[StudyKey], hardware: Hardware
    ) -> dict[StudyKey, Study]:
        """Those that the request does not name go on too, with the same budget."""
        budget = {"trials": self.order.request.trials} if self.order.request.trials else {}
        places = {old.key.place for old in stored.studies if old.widenings}
        found = {
            old.key: old.model_copy(update=budget)
            for old in stored.studies
            if old.key.dataset in self.datasets and (old.key in named or old.key.place in places)
        }
        plugin_copies.check(self.folder, stored, {n for s in found.values() for n in s.components})
        for place in places:
            group = [s for s in found.values() if s.key.place == place]
            if not all(study.peak_bytes for study in group):
                found |= {s.key: s for s in fitted(group, self.datasets[place[0]], hardware)}
        return found

    def run(self, resources: Resources, deadline: float = math.inf) -> None:
        with self.folder.locked("search"), closing(Workers(resources, "search")) as workers:
            stored = self.stored()
            hardware = workers.hardware
            studies = self.studies(stored, hardware)
            record = self._joined(stored, studies)
            plugin_copies.store(self.folder, self.asked.plugins)
            self.folder.write(record)
            with closing(Journal(self.folder.journal_file)) as journal:
                source = TrialSource(self.folder, journal, studies, record.seed)
                if not source.waiting():
                    say("Every study has spent its budget. Raise --trials to search on.")
                    return
                launch = Launch(device=hardware.device, hardware=str(hardware), versions=versions())
                launches = (*record.launches, launch)
                self.folder.write(record.model_copy(update={"launches": launches}))
                tasks = {tuning_task(study.key) for study in studies}
                work = self.folder, record, studies, self.datasets, tasks
                workers.run(source, source.progress, *work, deadline)
        if source.cut_short:
            say("Stopped by the time budget. Finished work is saved. To resume, run this again.")
        elif complaints := source.complaints():
            advice = (
                "Those failures cost no budget. Mend the cause, and run this again. If only those "
                "configurations are at fault, raise --trials, so that others are tried."
            )
            raise RunError("\n".join([*complaints, advice]))

    def _joined(self, stored: RunRecord, studies: Sequence[Study]) -> RunRecord:
        sweeps = {(s.method, s.setting): s for s in (*stored.sweeps, *self.asked.sweeps)}
        joined = {
            "seeds": self.asked.seeds,
            "datasets": stored.datasets | self.asked.datasets,
            "studies": tuple({study.key: study for study in (*stored.studies, *studies)}.values()),
            "sweeps": tuple(sweeps.values()),
            "definitions": stored.definitions | plugin_copies.definitions(self.components),
            "plugins": tuple(dict.fromkeys(stored.plugins + self.asked.plugins)),
        }
        return stored.model_copy(update=joined)
