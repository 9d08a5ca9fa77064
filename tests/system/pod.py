"""The Kubernetes manifest, and its pod's volumes as the kubelet writes them."""

import itertools
import shutil
from pathlib import Path

import yaml
from programs import ROOT

MANIFESTS = ROOT / "deploy/kubernetes/rnsign.yaml"
OBJECTS = {each["kind"]: each for each in yaml.safe_load_all(MANIFESTS.read_text())}
TEMPLATE = OBJECTS["Deployment"]["spec"]["template"]
POD = TEMPLATE["spec"]
(CONTAINER,) = POD["containers"]


class Volume:
    """A Secret or a ConfigMap. Each name is a link through ..data, a link to a dated folder."""

    def __init__(self, folder, mode):
        self.folder, self.mode, self._serials = Path(folder), mode, itertools.count()
        self.folder.mkdir(parents=True)

    def write(self, files, midway=lambda: None):
        """`midway` is called when ..data has been swapped, and the names are still the old ones."""
        data, draft = self.folder / "..data", self.folder / "..data_tmp"
        old = data.resolve()
        new = self.folder / f"..2030_01_01_00_00_00.{next(self._serials)}"
        new.mkdir()
        for name, contents in files.items():
            (new / name).write_bytes(contents)
            (new / name).chmod(self.mode)
        draft.symlink_to(new.name)
        draft.replace(data)
        midway()
        visible = {each.name for each in self.folder.glob("[!.]*")}
        for name in files.keys() - visible:
            (self.folder / name).symlink_to(f"..data/{name}")
        for name in visible - files.keys():
            (self.folder / name).unlink()
        if old.name != data.name:
            shutil.rmtree(old)


def mount_volumes(root):
    """Makes the container's volumes under `root`. Gives them by Secret's or ConfigMap's name."""
    mounts = {each["name"]: each for each in CONTAINER["volumeMounts"]}
    volumes = {}
    for volume in POD["volumes"]:
        if source := volume.get("secret") or volume.get("configMap"):
            mount = mounts[volume["name"]]
            assert "subPath" not in mount, "the kubelet would never update it"
            name = source.get("secretName") or source["name"]
            volumes[name] = Volume(f"{root}{mount['mountPath']}", source.get("defaultMode", 0o644))
    return volumes
