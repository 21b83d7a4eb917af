//! The page in a browser.

use crate::browser::Browser;
use crate::service::{Service, endless, eventually, quick};
use serde_json::json;

/// Of the field's canvas: how many colours it has, and whether the fast fluid, in green and yellow, is at the top.
const PICTURE: &str = "
    const { width, height } = $('#field');
    const { data } = $('#field').getContext('2d').getImageData(0, 0, width, height);
    const fast = (k) => data[4 * k + 1] > 180 && data[4 * k + 2] < 120 && data[4 * k + 3] === 255;
    const rows = [...Array(height).keys()].filter((row) => fast(row * width + Math.round(width / 2)));
    [new Set(new Uint32Array(data.buffer)).size, rows.length > 0 && rows.every((row) => row < height / 8)]";

/// In a narrow window, by keyboard alone.
#[test]
fn a_cavity_runs_from_the_page_to_its_picture() {
    let Some(mut browser) = Browser::start() else { return };
    let service = Service::start("--token 0123456789abcdef");
    let (url, page) = (format!("http://{}/", service.address), &mut browser);
    let window = json!({ "width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false });
    page.call("Emulation.setDeviceMetricsOverride", window);
    page.call("Page.navigate", json!({ "url": url }));

    page.wait_for("document.activeElement.id === 'token'");
    for (token, outcome) in
        [("wröng€", "$('#token-error').innerText !== ''"), ("0123456789abcdef", "!$('main').hidden")]
    {
        page.type_in("#token", token);
        page.press("Enter");
        page.wait_for(outcome);
    }

    page.type_in("[name=nx]", "<b>24</b>");
    page.type_in("[name=re]", "100");
    page.press("Enter");
    page.wait_for(
        "$('#key-nx-error').innerText.includes('<b>24</b>') && $(':focus[aria-invalid=true]').name === 'nx'",
    );

    // The field shows while the run goes on.
    page.type_in("[name=nx]", "24");
    page.type_in("[name=steps]", "1e12");
    page.press("Enter");
    page.wait_for("$('#state').innerText === 'running' && !$('#plots').hidden && $('#note').innerText.includes('MLUPS')");
    page.tab_to("#cancel");
    page.press("Enter");
    page.wait_for("$('#state').innerText === 'cancelled'");

    page.type_in("[name=steps]", "1000");
    page.press("Enter");
    page.wait_for("$('#state').innerText === 'done'");
    let picture = page.evaluate(PICTURE);
    assert!(picture[0].as_u64() > Some(500) && picture[1] == true, "{picture}");
    page.wait_for(
        "$('#title').innerText.includes('Re 100, 24 × 24') && $('#report').innerText.includes('1000 steps')",
    );
    page.wait_for(
        "$('#curves').querySelectorAll('canvas').length === 2 && $('#curves').innerText.includes('Ghia')",
    );

    page.tab_to("[download='cavity.png']");
    page.press("Enter");
    let file = page.downloads().join("cavity.png");
    eventually("the download", || std::fs::read(&file).ok().filter(|bytes| bytes.starts_with(b"\x89PNG")));

    page.tab_to("summary");
    page.press("Enter");
    page.wait_for(
        "$('#rust').innerText.includes('#[offload]') && $('#opencl').innerText.includes('get_global_id')",
    );
    page.wait_for("document.documentElement.scrollWidth <= innerWidth && $('#trouble').innerText === ''");

    // A reload comes back to the same run.
    page.evaluate("window.stale = true");
    page.call("Page.reload", json!({}));
    page.wait_for("!window.stale && $('#state').innerText === 'done' && $('[name=steps]').value === '1000'");
    assert!(
        page.fetched.iter().all(|address| address.trim_start_matches("blob:").starts_with(&url)),
        "{:?}",
        page.fetched
    );
}

fn visit(page: &mut Browser, service: &Service, place: &str) {
    page.call("Page.navigate", json!({ "url": format!("http://{}/#{place}", service.address) }));
    page.wait_for("$('#case form') !== null");
}

fn id(job: &str) -> &str {
    job.rsplit('/').next().unwrap()
}

#[test]
fn a_run_outlasts_a_cut_connection_and_many_tabs() {
    let Some(mut page) = Browser::start() else { return };
    let service = Service::start("");
    let place = format!("cavity/{}", id(&service.submit(&endless())));
    for _ in 0..7 {
        page.new_tab();
        visit(&mut page, &service, &place);
        page.wait_for("$('#state').innerText === 'running'");
    }
    page.evaluate("$('#cancel').click()");
    page.wait_for("$('#state').innerText === 'cancelled'");

    let job = service.submit(&endless());
    visit(&mut page, &service, &format!("cavity/{}", id(&job)));
    page.wait_for("$('#state').innerText === 'running'");
    let network = |offline| json!({ "offline": offline, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1 });
    page.call("Network.emulateNetworkConditions", network(true));
    page.wait_for("$('#trouble').innerText.includes('does not answer')");
    service.cancel(&job);
    page.call("Network.emulateNetworkConditions", network(false));
    page.wait_for("$('#state').innerText === 'cancelled' && $('#trouble').innerText === '' && !$('#jobs').innerText.includes('running')");
}

#[test]
fn the_form_reads_numbers_as_people_type_them_and_starts_one_job() {
    let Some(mut page) = Browser::start() else { return };
    let service = Service::start("");
    let jobs = || service.get("/simulation").expect(200).as_array().unwrap().clone();
    visit(&mut page, &service, "mandelbrot");
    for (name, text) in
        [("width", "0"), ("iterations", "1.000"), ("center", "1,000"), ("zoom", "-3"), ("samples", "two")]
    {
        page.type_in(&format!("[name={name}]"), text);
    }
    page.press("Enter");
    page.wait_for("document.querySelectorAll('.field:has([aria-invalid=true])').length === 5 && $(':focus').name === 'width'");
    page.wait_for("$('#key-iterations-error').innerText.includes('1000 or 1') && $('#key-center-error').innerText.includes('1000 or 1')");
    assert!(jobs().is_empty());

    for (typed, center) in [("-0,75", [-0.75, 0.0]), ("-.75,.1", [-0.75, 0.1])] {
        page.evaluate("$('.actions [type=button]').click()");
        for (name, text) in [("width", "8"), ("iterations", "1 000"), ("center", typed)] {
            page.type_in(&format!("[name={name}]"), text);
        }
        let before = jobs().len();
        page.evaluate("const run = () => $('#case .primary').click(); run(); run(); setTimeout(run, 200)");
        page.wait_for(&format!(
            "$('#jobs').innerText.split('million iterations/s').length === {}",
            before + 2
        ));
        std::thread::sleep(std::time::Duration::from_millis(400));
        let [job] = &jobs()[before..] else { panic!("{:?}", jobs()) };
        let request = &job["request"];
        assert_eq!(
            ([0, 1].map(|k| request["center"][k].as_f64().unwrap()), &request["iterations"]),
            (center, &json!(1000))
        );
    }
}

#[test]
fn an_earlier_run_opens_at_its_top_and_says_why_it_has_no_published_points() {
    let Some(mut page) = Browser::start() else { return };
    let service = Service::start("");
    let jobs = [(); 2].map(|()| service.submit(&quick()));
    service.outcome(&jobs[1]);
    page.call(
        "Emulation.setDeviceMetricsOverride",
        json!({ "width": 1100, "height": 500, "deviceScaleFactor": 1, "mobile": false }),
    );
    visit(&mut page, &service, &format!("cavity/{}", id(&jobs[1])));
    page.wait_for(
        "$('#curves').innerText.includes('Re 100, 400 and 1000') && $('#jobs').innerText.includes('MLUPS')",
    );
    // The second time, it is the run that is already shown.
    for _ in 0..2 {
        page.evaluate("const link = $('#jobs li:last-child a'); link.scrollIntoView(); link.click()");
        page.wait_for(&format!(
            "location.hash.endsWith('{}') && !$('#plots').hidden && $('#state').innerText === 'done' && \
             Math.abs($('#run').getBoundingClientRect().top - 50) < 51",
            id(&jobs[0])
        ));
    }
}
