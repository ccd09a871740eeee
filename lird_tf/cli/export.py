"""`--mode=export`."""

from lird_tf.cli.output import new_path
from lird_tf.flags import Command
from lird_tf.storage.folder import RunFolder


def export_command(command: Command) -> None:
    folder = RunFolder(command.run_dir)
    command.reading(folder.trained())
    folder.check_policy(command.options.policy)
    versions = [int(path.name) for path in folder.path.glob("export/*") if path.name.isdecimal()]
    target = new_path(command.options.output) or folder.path / "export" / str(max(versions, default=0) + 1)

    from lird_tf.serving.export import export

    export(folder, command.options.policy, target)
    print(f"Exported to {target}.")
