// Splats and eye-dome lighting in WebGL 2, following the model of raster.py.
"use strict";

const SPLAT_VERTEX = `
layout(location = 0) in vec4 splat;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec3 color;
uniform mat3 axes;
uniform vec3 target, light;
uniform vec2 viewport, lighting;
uniform float scale, size, minRadius;
out vec3 lit;
out float depth, radius;
void main() {
  vec3 seen = (splat.xyz - target) * axes, facing = normal * axes;
  lit = color * (lighting.x + lighting.y * dot(facing.z < 0. ? -facing : facing, light));
  depth = -seen.z;
  radius = max(splat.w * size, minRadius / scale);
  gl_PointSize = 2. * radius * scale;
  gl_Position = vec4(2. * scale * seen.xy / viewport, 0., 1.);
}`;

// The depth buffer holds d / (|d| + 4), which is fine near the object and has room for any stray.
const SPLAT_FRAGMENT = `
in vec3 lit;
in float depth, radius;
out vec4 result;
void main() {
  vec2 offset = 2. * gl_PointCoord - 1.;
  float bulge = 1. - dot(offset, offset);
  if (bulge < 0.) discard;
  float d = depth - radius * sqrt(bulge);
  gl_FragDepth = .5 + .5 * d / (abs(d) + 4.);
  result = vec4(lit, 1.);
}`;

const SHADE_VERTEX = `
void main() { gl_Position = vec4(gl_VertexID == 1 ? 3. : -1., gl_VertexID == 2 ? 3. : -1., 0., 1.); }`;

const SHADE_FRAGMENT = `
uniform highp sampler2D colors, depths;
uniform vec3 background;
uniform vec2 viewport, eyeDome[3];
uniform float scale, depthSlack;
out vec4 result;
float depthAt(vec2 pixel) {
  float squeezed = 2. * textureLod(depths, pixel / viewport, 0.).r - 1.;
  return 4. * squeezed / max(1. - abs(squeezed), 1e-9);
}
void main() {
  vec2 pixel = gl_FragCoord.xy;
  float own = depthAt(pixel), shade = 0.;
  result = vec4(background, 1.);
  if (own > 1e9) return;
  for (int ring = 0; ring < 3; ring++) {
    float reach = eyeDome[ring].x;
    for (int turn = 0; turn < 4; turn++) {
      float angle = radians(45.) * (float(turn) + float(ring) / 3.);
      vec2 offset = round(max(reach * scale, 1.) * vec2(cos(angle), -sin(angle)));
      vec2 rise = max(own - vec2(depthAt(pixel + offset), depthAt(pixel - offset)), -3. * reach);
      float hollow = max(rise.x + rise.y, 0.);
      shade += eyeDome[ring].y / 4. * hollow / (hollow + 2. * reach + depthSlack);
    }
  }
  result.rgb = textureLod(colors, pixel / viewport, 0.).rgb * exp(-shade);
}`;

// Draws one cloud at a time on a canvas of its own, from which the page copies each panel.
class Renderer {
  constructor(clouds, shading) {
    this.canvas = document.createElement("canvas");
    const gl = (this.gl = this.canvas.getContext("webgl2", { alpha: false, antialias: false, depth: false }));
    if (!gl) throw new Error("This browser has no WebGL 2. Write a .png instead of a page.");
    this.shading = shading;
    this.splatProgram = this.compile(SPLAT_VERTEX, SPLAT_FRAGMENT);
    this.shadeProgram = this.compile(SHADE_VERTEX, SHADE_FRAGMENT);
    this.framebuffer = gl.createFramebuffer();
    this.textures = [];
    this.clouds = clouds.map(({ splats, normals }) => {
      const vertices = gl.createVertexArray();
      gl.bindVertexArray(vertices);
      this.upload(gl.createBuffer(), 0, 4, gl.FLOAT, splats);
      this.upload(gl.createBuffer(), 1, 3, gl.BYTE, normals);
      return { vertices, count: normals.length / 3, colorBuffer: gl.createBuffer(), colors: null };
    });
  }

  compile(...sources) {
    const gl = this.gl, program = gl.createProgram();
    [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].forEach((kind, index) => {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, `#version 300 es\nprecision highp float;${sources[index]}`);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    });
    gl.linkProgram(program);
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(`WebGL: ${gl.getProgramInfoLog(program)}`);
    return program;
  }

  upload(buffer, location, width, type, values) {
    const gl = this.gl;
    gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
    gl.bufferData(gl.ARRAY_BUFFER, values, gl.STATIC_DRAW);
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, width, type, type !== gl.FLOAT, 0, 0);
  }

  resize(width, height) {
    const gl = this.gl;
    if (this.textures.length && this.canvas.width === width && this.canvas.height === height) return;
    Object.assign(this.canvas, { width, height });
    gl.viewport(0, 0, width, height);
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.framebuffer);
    this.textures.forEach((texture) => gl.deleteTexture(texture));
    const targets = [[gl.RGBA8, gl.COLOR_ATTACHMENT0], [gl.DEPTH_COMPONENT24, gl.DEPTH_ATTACHMENT]];
    this.textures = targets.map(([format, attachment], unit) => {
      const texture = gl.createTexture();
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, texture);
      gl.texStorage2D(gl.TEXTURE_2D, 1, format, width, height);
      for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(gl.TEXTURE_2D, filter, gl.NEAREST);
      for (const wrap of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, wrap, gl.CLAMP_TO_EDGE);
      gl.framebufferTexture2D(gl.FRAMEBUFFER, attachment, gl.TEXTURE_2D, texture, 0);
      return texture;
    });
  }

  // Selects a program and returns the look-up for its uniforms.
  use(program, view) {
    const gl = this.gl, at = (name) => gl.getUniformLocation(program, name);
    gl.useProgram(program);
    gl.uniform2f(at("viewport"), view.width, view.height);
    gl.uniform1f(at("scale"), view.scale);
    return at;
  }

  draw(index, colors, view) {
    const { gl, shading } = this, cloud = this.clouds[index];
    this.resize(view.width, view.height);

    let at = this.use(this.splatProgram, view);
    gl.uniformMatrix3fv(at("axes"), false, view.axes.flat());
    gl.uniform3fv(at("target"), view.target);
    gl.uniform3fv(at("light"), shading.light);
    gl.uniform2f(at("lighting"), shading.ambient, shading.diffuse);
    gl.uniform1f(at("size"), view.size);
    gl.uniform1f(at("minRadius"), shading.minRadius * view.density);
    gl.bindVertexArray(cloud.vertices);
    if (cloud.colors !== colors) this.upload(cloud.colorBuffer, 2, 3, gl.UNSIGNED_BYTE, (cloud.colors = colors));
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.framebuffer);
    gl.enable(gl.DEPTH_TEST);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.drawArrays(gl.POINTS, 0, cloud.count);

    at = this.use(this.shadeProgram, view);
    gl.uniform1i(at("depths"), 1);
    gl.uniform3fv(at("background"), shading.background.map((level) => level / 255));
    gl.uniform2fv(at("eyeDome"), shading.eyeDome.flat());
    gl.uniform1f(at("depthSlack"), shading.depthSlack);
    gl.bindVertexArray(null);
    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.disable(gl.DEPTH_TEST);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
    return this.canvas;
  }
}
