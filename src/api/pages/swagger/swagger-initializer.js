// Starts Swagger UI, with plugins that work around its quirks. It ships no types, so its own objects are `Untyped`.

/** @import { Untyped } from "curfew-answers" */

const BINARY = "application/octet-stream";
/** The calls that a newcomer tries first. The rest keep the document's order. */
const FIRST = ["putEntry", "getEntry", "getTtl"];
/** Each of these parameters implies its own value of `expires`, and contradicts the others. */
const RULE_ARGUMENTS = ["ttl", "at", "cron"];
/** A field of one call's answer that other calls take as a parameter, so that they act on what the reader made. */
const HANDED_ON = [
  { from: "/v1/leases/{key}", name: "lease", to: "/v1/leases/{key}", methods: ["delete"] },
  { from: "/v1/admin/sweeps", name: "id", to: "/v1/admin/sweeps/{id}", methods: ["get", "delete"] },
];

/**
 * Changes that suit this page, but would mislead a client generator if the document itself had them.
 * @param {Untyped} spec
 */
function adapt(spec) {
  for (const operation of Object.values(spec.paths).flatMap((path) => Object.values(path))) {
    if (!operation["x-role"]) continue;
    // The empty choice says that a service may have no tokens. Swagger UI would show it as a closed padlock.
    operation.security = [{ token: [] }];
    operation.summary += ` (role: ${operation["x-role"]})`;
  }
  const body = spec.paths["/v1/cache/{key}"].put.requestBody;
  body.content = { "text/plain": { schema: { type: "string" }, example: "Hello" }, ...body.content };
  // Swagger UI would put quotes around the example of any type with `json` in its name.
  const restore = spec.paths["/v1/admin/import"].post.requestBody;
  restore.content = { "text/plain": restore.content["application/x-ndjson"], [BINARY]: restore.content[BINARY] };
  // A fixed example would name someone else's lease or sweep.
  for (const { name, to, methods } of HANDED_ON) {
    for (const method of methods) {
      delete spec.paths[to][method].parameters.find((/** @type {Untyped} */ parameter) => parameter.name === name)
        .example;
    }
  }
  return spec;
}

/**
 * @param {Untyped} system
 * @param {string[]} operation Its path and method.
 * @param {string} name
 * @param {string | null} value
 */
function fillIn(system, operation, name, value) {
  const parameters = system.specSelectors.specJsonWithResolvedSubtrees().getIn(["paths", ...operation, "parameters"]);
  const parameter = parameters.find((/** @type {Untyped} */ each) => each.get("name") === name);
  if (parameter) system.specActions.changeParamByIdentity(operation, parameter, value);
}

/** @typedef {(original: Untyped, system: Untyped) => (...args: Untyped[]) => unknown} Wrapper */

/** @type {Record<string, Wrapper>} */
const specActions = {
  updateJsonSpec: (original) => (spec) => original(adapt(spec)),

  // An entry has one rule, so giving one clears the other, such as the example's `expires=midnight`.
  changeParamByIdentity:
    (original, system) =>
    (operation, parameter, value, ...rest) => {
      const name = parameter.get("name");
      if (value && (name === "expires" || RULE_ARGUMENTS.includes(name))) {
        const others = ["expires", ...RULE_ARGUMENTS].filter(
          (other) => other !== name && (name !== "expires" || other !== value),
        );
        others.forEach((other) => fillIn(system, operation, other, null));
      }
      return original(operation, parameter, value, ...rest);
    },

  setResponse: (original, system) => (path, method, response) => {
    // A 200 from a lease holds the entry's own value, which may have any fields.
    const made = method === "post" && response.ok && !response.headers.etag;
    for (const { name, to, methods } of HANDED_ON.filter(({ from }) => made && from === path)) {
      methods.forEach((each) => fillIn(system, [to, each], name, response.body[name]));
    }
    return original(path, method, response);
  },
};

/** @type {Record<string, Wrapper>} */
const oas3Actions = {
  // Swagger UI keeps the body when its type changes, even a file or a text that the form no longer shows.
  setRequestContentType: (original, system) => (change) => {
    const { pathMethod } = change;
    if (change.value === BINARY || system.oas3Selectors.requestBodyValue(...pathMethod) instanceof File) {
      system.oas3Actions.setRetainRequestBodyValueFlag({ value: false, pathMethod });
      system.oas3Actions.setRequestBodyValue({ value: undefined, pathMethod });
    }
    return original(change);
  },
};

/** @type {Record<string, Wrapper>} */
const components = {
  // Swagger UI decodes bytes of a type that it does not know as text, and takes an export for broken JSON.
  // Either corrupts the download, but an attachment is left whole.
  responseBody: (Original, system) => (props) => {
    const isFile =
      props.content instanceof Blob ? !/^image\//.test(props.contentType) : /ndjson/.test(props.contentType);
    const name = new URL(props.url, location.href).pathname.split("/").pop();
    const headers = isFile ? { "content-disposition": `attachment; filename="${name}"` } : props.headers;
    return system.React.createElement(Original, { ...props, headers });
  },
};

/** @param {Untyped} operation */
function rank(operation) {
  const place = FIRST.indexOf(operation.getIn(["operation", "operationId"]));
  return place < 0 ? FIRST.length : place;
}

/**
 * Swagger UI adds `Bearer` to the token, which people often paste with it.
 * @param {Untyped} request
 */
function withOneBearer(request) {
  request.headers.Authorization &&= request.headers.Authorization.replace(/^Bearer\s+bearer\s+/i, "Bearer ");
  return request;
}

/** @type {Untyped} */ (window).SwaggerUIBundle({
  url: "../openapi.json",
  dom_id: "#swagger-ui",
  deepLinking: true,
  // Colouring a large value would freeze the tab.
  syntaxHighlight: false,
  tryItOutEnabled: true,
  // By default it would send the document's address to an online validator.
  validatorUrl: "none",
  defaultModelsExpandDepth: 0,
  operationsSorter: (/** @type {Untyped} */ a, /** @type {Untyped} */ b) => rank(a) - rank(b),
  requestInterceptor: withOneBearer,
  plugins: [
    () => ({
      statePlugins: { spec: { wrapActions: specActions }, oas3: { wrapActions: oas3Actions } },
      wrapComponents: components,
    }),
  ],
});
