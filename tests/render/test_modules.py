import pytest

from vlm_inspector.render.modules import joined


def written(folder, **sources):
    for name, source in sources.items():
        (folder / f"{name}.js").write_text(f"{source}\n")
    return folder / "main.js"


def test_a_shared_module_stands_once_and_first(tmp_path):
    main = written(
        tmp_path,
        main='import { one as first } from "./shared.js";\nimport { two } from "./other.js";\nexport const x = first;',
        other='import {\n  one,\n} from "./shared.js";\nexport const two = one + 1;',
        shared="/** @type {number} */\nexport const one = 1;",
    )
    script = joined(main)
    assert script.count("one = 1") == 1 and "@type" not in script
    assert script.index("one = 1") < script.index("two = one") < script.index("one: first")


@pytest.mark.parametrize("source", ["export default 1;", 'import * as all from "./other.js";', "export let x;"])
def test_other_forms_are_refused(tmp_path, source):
    with pytest.raises(ValueError, match="cannot be joined"):
        joined(written(tmp_path, main=source))


def test_a_cycle_is_refused(tmp_path):
    main = written(tmp_path, main='import { a } from "./other.js";', other='import { b } from "./main.js";')
    with pytest.raises(ValueError, match="cycle"):
        joined(main)
