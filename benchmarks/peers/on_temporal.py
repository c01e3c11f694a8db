"""One workflow for the graph, and an activity for each task: ROLE ADDRESS FIFO."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.peers import work

SLOTS = 8


@activity.defn
def task(file: str, name: str) -> None:
    work.task(file, name)


@workflow.defn
class RunGraph:
    @workflow.run
    async def run(self, file: str, graph: dict[str, list[str]]) -> None:
        async def one(name: str) -> None:
            for need in graph[name]:
                await running[need]
            options = {"task_queue": "tasks", "start_to_close_timeout": timedelta(minutes=1)}
            await workflow.execute_activity(task, args=[file, name], **options)

        running = {name: asyncio.create_task(one(name)) for name in graph}
        await asyncio.gather(*running.values())


async def main(role: str, address: str, fifo: str) -> None:
    client = await Client.connect(address)
    if role == "activities":
        slots = {"max_concurrent_activities": SLOTS, "max_concurrent_activity_task_polls": SLOTS}
        pool = ThreadPoolExecutor(SLOTS)
        print("serving", flush=True)
        await Worker(
            client, task_queue="tasks", activities=[task], activity_executor=pool, **slots
        ).run()
    runner = UnsandboxedWorkflowRunner()
    async with Worker(client, task_queue="graphs", workflows=[RunGraph], workflow_runner=runner):
        orders = work.orders(fifo)
        while file := await asyncio.to_thread(next, orders):
            arguments = [file, work.graph(file)]
            await client.start_workflow(RunGraph.run, args=arguments, id=file, task_queue="graphs")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
